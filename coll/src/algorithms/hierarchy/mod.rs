//! Algorithms that work within each host through shared memory, and between hosts through one rank of each.
//! They combine in an order that depends on where ranks run, so an operation must commute.

mod host;
mod movement;
mod reductions;

pub(super) use movement::{allgather, alltoall, bcast};
pub(super) use reductions::{allreduce, barrier, reduce};
