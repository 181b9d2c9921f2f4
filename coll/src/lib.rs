//! Collective algorithms as schedules, and their executor.
//!
//! An [algorithm](algorithms) appends one process's steps to a [`Schedule`], over symbolic buffers.
//! A [`Run`] binds those to memory and performs the steps over a [`Link`], without ever blocking.

pub mod algorithms;
mod memory;
mod run;
mod schedule;
mod shape;

pub use memory::{Elements, Memory, Region};
pub use run::{Arrival, Fault, Link, Operands, Progress, Run};
pub use schedule::{Area, Peer, Schedule, Span, Step};
pub use shape::{Blocks, Root, Seat};
