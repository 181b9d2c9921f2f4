//! Allreduce.

use super::partial::Partial;
use super::{bcast, hierarchy, reduce};
use crate::{Algorithm, Collective, Operation, Peer, Scene, Schedule, Seat, Span};

/// `input` is the output area itself for a reduction in place.
pub fn plan(plan: &mut Schedule, scene: Scene, input: Span, operation: Operation) {
    let (seat, output) = (scene.seat, Span::output(input.bytes));
    if seat.is_inter() {
        let sum = reduce::tree(plan, seat, 0, input, None);
        bcast::across(plan, scene, sum, output);
    } else {
        within_group(plan, scene, input, output, operation);
    }
}

pub(super) fn within_group(
    plan: &mut Schedule,
    scene: Scene,
    input: Span,
    output: Span,
    operation: Operation,
) {
    match scene.choose_reduction(Collective::Allreduce, input.bytes, operation) {
        Algorithm::Hierarchy => hierarchy::allreduce(plan, scene, input, output, operation),
        _ => recursive_doubling(plan, scene.seat, input, output),
    }
}

/// Partners apply the operation to the same operands in the same order, so all get the same bits.
/// The lowest ranks pair up until a power of two is left, and only the odd one of a pair goes on.
/// Cost: ⌊log₂ p⌋ rounds, each swapping and reducing n bytes, and two more unless p is a power of two.
fn recursive_doubling(plan: &mut Schedule, seat: Seat, input: Span, output: Span) {
    let rounds = seat.size.ilog2();
    let pairs = seat.size - (1 << rounds);
    let mate = (seat.rank < 2 * pairs).then_some(Peer::Local(seat.rank ^ 1));
    if let Some(mate) = mate
        && seat.rank.is_multiple_of(2)
    {
        plan.send(mate, input);
        plan.wait();
        return plan.receive(mate, output);
    }

    let place = if mate.is_some() { seat.rank / 2 } else { seat.rank - pairs };
    let mut partial = Partial::new(input, Some(output), (rounds - place.count_ones()) as usize);
    if let Some(mate) = mate {
        let inbox = partial.inbox(plan);
        plan.receive(mate, inbox);
        plan.wait();
        partial.absorb(plan, seat.rank, seat.rank - 1);
    }
    for round in 0..rounds {
        let other = place ^ (1 << round);
        let partner = if other < pairs { 2 * other + 1 } else { other + pairs };
        let inbox = partial.inbox(plan);
        plan.swap(Peer::Local(partner), partial.value(), inbox);
        partial.absorb(plan, seat.rank, partner);
    }
    partial.finish(plan);
    if let Some(mate) = mate {
        plan.send(mate, output);
    }
}
