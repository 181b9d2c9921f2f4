//! The algorithms. Each is a pure function that appends one process's steps to a schedule.
//!
//! Every file has a `plan` for its collective. Its `within_group` runs the algorithm that the table
//! chooses, on any spans, and may leave messages to be waited for. Costs are for p processes and n bytes.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
pub mod gather;
mod hierarchy;
pub mod neighbours;
mod partial;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;
mod tree;
