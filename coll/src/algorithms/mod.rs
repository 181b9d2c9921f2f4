//! The algorithms. Each is a pure function that appends one process's steps to a schedule.
//!
//! Every file has a `plan` for its collective. Its `within_group` runs the algorithm that the table
//! chooses, on any spans, and may leave messages to be waited for. Costs are for p processes and n bytes.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
mod cube;
mod cut;
pub mod gather;
mod hierarchy;
pub mod neighbours;
mod partial;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;
mod tree;

use std::ops::Range;

use crate::{Algorithm, Collective, Schedule, Seat};

/// The most peers that are sent to, or received from, before waiting.
const WINDOW: u32 = 32;

/// Has `message` plan a send or a receive for each peer but ourselves, a window at a time.
fn to_each_other(plan: &mut Schedule, seat: Seat, message: impl Fn(&mut Schedule, u32)) {
    in_windows(plan, seat.peer_count(), |plan, ranks| {
        ranks.filter(|&rank| seat.is_other(rank)).for_each(|rank| message(plan, rank));
    });
}

/// Has `messages` plan for each window of `0..count`, and waits between them.
fn in_windows(plan: &mut Schedule, count: u32, messages: impl Fn(&mut Schedule, Range<u32>)) {
    for first in (0..count).step_by(WINDOW as usize) {
        if first > 0 {
            plan.wait();
        }
        messages(plan, first..count.min(first + WINDOW));
    }
}

/// Ends each match on the table's choice, so that no algorithm stands in for another.
fn unlisted(collective: Collective, algorithm: Algorithm) -> ! {
    unreachable!("{} has no algorithm `{}`, so no table names it", collective.name(), algorithm.name())
}
