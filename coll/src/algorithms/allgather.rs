//! Allgather and allgatherv.

use super::{alltoall, bcast};
use crate::{Blocks, Peer, Schedule, Seat, Span};

/// `own` is the size of our input, unless that is in place.
pub fn plan(plan: &mut Schedule, seat: Seat, own: Option<usize>, all: Blocks) {
    let own = own.map_or_else(|| all.output(seat.rank), Span::input);
    if seat.is_inter() {
        return alltoall::pairwise(plan, seat, |_| Some(own), |rank| Some(all.output(rank)));
    }
    plan.copy(own, all.output(seat.rank));
    match all {
        Blocks::Even(block) => bruck(plan, seat, block),
        Blocks::Uneven(_) => ring(plan, seat, all),
    }
}

/// Gathers in place the blocks of our own group, and after them those of the other group, if any.
pub fn both_groups(plan: &mut Schedule, seat: Seat, block: usize) {
    bruck(plan, seat, block);
    if let Some(remote_size) = seat.remote_size {
        let ours = Span::output(seat.size as usize * block);
        bcast::across(plan, seat, ours, ours.part(ours.bytes, remote_size as usize * block));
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
fn ring(plan: &mut Schedule, seat: Seat, all: Blocks) {
    for hop in 1..seat.size {
        plan.send(Peer::Local(seat.ahead(1)), all.output(seat.behind(hop - 1)));
        plan.receive(Peer::Local(seat.behind(1)), all.output(seat.behind(hop)));
        plan.wait();
    }
}
