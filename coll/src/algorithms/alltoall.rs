//! Alltoall, alltoallv and alltoallw.

use super::hierarchy;
use crate::{Algorithm, Blocks, Collective, Peer, Scene, Schedule, Seat, Span};

/// How many peers are sent to before waiting.
const WINDOW: u32 = 32;

/// Without `input`, the blocks are exchanged in place.
pub fn plan(plan: &mut Schedule, scene: Scene, input: Option<Blocks>, output: Blocks) {
    let seat = scene.seat;
    if let (Blocks::Even(block), false) = (input.unwrap_or(output), seat.is_inter())
        && scene.choose(Collective::Alltoall, block, true) == Algorithm::Hierarchy
    {
        let given = apart(plan, input.is_none(), seat.size as usize * block);
        let place = places(plan, seat, block, output);
        return hierarchy::alltoall(plan, scene, given, block, place);
    }
    // Sparse exchanges are common, and both ends know that a block is empty.
    let worth_sending = |block: Span| (block.bytes > 0 || matches!(output, Blocks::Even(_))).then_some(block);
    let received = |rank| worth_sending(output.output(rank));
    match input {
        Some(input) => pairwise(plan, seat, |rank| worth_sending(input.input(rank)), received),
        None => swaps(plan, seat, received),
    }
}

/// The input, where writing the output leaves it alone.
fn apart(plan: &mut Schedule, is_in_place: bool, bytes: usize) -> Span {
    if !is_in_place {
        return Span::input(bytes);
    }
    let copy = plan.scratch(bytes);
    plan.copy(Span::output(bytes), copy);
    copy
}

/// Where each rank's block goes, for algorithms that pass blocks on. Programs that give a generous count
/// expect it at the start of its place. If a place is too short, that is a fault, and the blocks are dropped.
fn places(plan: &mut Schedule, seat: Seat, block: usize, output: Blocks) -> impl Fn(u32) -> Span + use<> {
    let room = output.output(0).bytes;
    let (all, stride) = if room >= block {
        (Span::output(0), room)
    } else {
        plan.copy(Span::input(block), Span::output(room));
        (plan.scratch(seat.size as usize * block), block)
    };
    move |rank| all.part(rank as usize * stride, block)
}

/// In step i everybody sends to the rank i ahead. Cost: p - 1 blocks, in ⌈p / WINDOW⌉ rounds.
pub(super) fn pairwise(
    plan: &mut Schedule,
    seat: Seat,
    sent: impl Fn(u32) -> Option<Span>,
    received: impl Fn(u32) -> Option<Span>,
) {
    plan.accept_short();
    let circle = Seat { size: seat.size.max(seat.peer_count()), ..seat };
    let is_other = |rank| rank < seat.peer_count() && seat.peer(rank) != Peer::Local(seat.rank);
    for step in 0..circle.size {
        if step > 0 && step % WINDOW == 0 {
            plan.wait();
        }
        let (to, from) = (circle.ahead(step), circle.behind(step));
        if let Some(Some(data)) = is_other(to).then(|| sent(to)) {
            plan.send(seat.peer(to), data);
        }
        if let Some(Some(into)) = is_other(from).then(|| received(from)) {
            plan.receive(seat.peer(from), into);
        }
    }
    if let Some(Some(data)) = (!seat.is_inter()).then(|| sent(seat.rank)) {
        plan.copy(data, received(seat.rank).unwrap_or(Span::output(0)));
    }
}

/// In round i the two ranks that add up to i swap. Cost: p rounds of one block, and one of scratch.
fn swaps(plan: &mut Schedule, seat: Seat, block: impl Fn(u32) -> Option<Span>) {
    let partners = (0..seat.size).map(|round| (round + seat.size - seat.rank) % seat.size);
    let swaps = partners.filter(|&rank| rank != seat.rank).filter_map(|rank| Some((rank, block(rank)?)));
    let spare = plan.scratch(swaps.clone().map(|(_, block)| block.bytes).max().unwrap_or(0));
    for (partner, block) in swaps {
        let leaving = spare.part(0, block.bytes);
        plan.copy(block, leaving);
        plan.swap(Peer::Local(partner), leaving, block);
    }
}
