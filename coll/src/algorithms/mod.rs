//! The algorithms. Each is a pure function that appends one process's steps to a schedule.
//!
//! Every file has a `plan` for its collective, which picks among its algorithms. Costs are for p
//! processes and n bytes. Reductions always combine in rank order, so any operation will do.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
pub mod gather;
mod partial;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;
mod tree;
