//! Allgather and allgatherv.

use super::{alltoall, bcast, hierarchy};
use crate::{Algorithm, Blocks, Collective, Peer, Scene, Schedule, Seat, Span};

/// `own` is the size of our input, unless that is in place.
pub fn plan(plan: &mut Schedule, scene: Scene, own: Option<usize>, all: Blocks) {
    let seat = scene.seat;
    let own = own.map_or_else(|| all.output(seat.rank), Span::input);
    if seat.is_inter() {
        return alltoall::pairwise(plan, seat, |_| Some(own), |rank| Some(all.output(rank)));
    }
    plan.copy(own, all.output(seat.rank));
    match all {
        Blocks::Even(block) => match scene.choose(Collective::Allgather, block, true) {
            Algorithm::Hierarchy => {
                hierarchy::allgather(plan, scene, Span::output(seat.size as usize * block), block)
            }
            _ => bruck(plan, seat, block),
        },
        Blocks::Uneven(_) => ring(plan, seat, |rank| all.output(rank)),
    }
}

/// Gathers in place blocks that lie one after the other. `offset` gives the start of each, and for the size their end.
pub(super) fn uneven(plan: &mut Schedule, scene: Scene, all: Span, offset: impl Fn(u32) -> usize) {
    ring(plan, scene.seat, |rank| all.part(offset(rank), offset(rank + 1) - offset(rank)));
}

/// Gathers in place the blocks of our own group, and after them those of the other group, if any.
pub fn both_groups(plan: &mut Schedule, scene: Scene, block: usize) {
    let seat = scene.seat;
    bruck(plan, seat, block);
    if let Some(remote_size) = seat.remote_size {
        let ours = Span::output(seat.size as usize * block);
        bcast::across(plan, scene, ours, ours.part(ours.bytes, remote_size as usize * block));
    }
}

/// Everybody holds the blocks from its own rank on, and doubles their number in each round. Blocks
/// that wrap round go as two messages, to save rotating them. Cost: ⌈log₂ p⌉ rounds, p - 1 blocks.
fn bruck(plan: &mut Schedule, seat: Seat, block: usize) {
    for distance in seat.doubling_distances() {
        let count = distance.min(seat.size - distance);
        let pieces = |first: u32| {
            let before_end = count.min(seat.size - first);
            let span =
                move |(first, count)| Span::output(0).part(first as usize * block, count as usize * block);
            [(first, before_end), (0, count - before_end)].into_iter().filter(|piece| piece.1 > 0).map(span)
        };
        let (to, from) = (seat.behind(distance), seat.ahead(distance));
        pieces(seat.rank).for_each(|piece| plan.send(Peer::Local(to), piece));
        pieces(from).for_each(|piece| plan.receive(Peer::Local(from), piece));
        plan.wait();
    }
}

/// Cost: p - 1 rounds of one block.
fn ring(plan: &mut Schedule, seat: Seat, block: impl Fn(u32) -> Span) {
    for hop in 1..seat.size {
        plan.send(Peer::Local(seat.ahead(1)), block(seat.behind(hop - 1)));
        plan.receive(Peer::Local(seat.behind(1)), block(seat.behind(hop)));
        plan.wait();
    }
}
