//! Collective algorithms as schedules, and their executor.
//!
//! An [algorithm](algorithms) appends one process's steps to a [`Schedule`], over symbolic buffers.
//! A [`Run`] binds those to memory and performs the steps over a [`Link`], without ever blocking.

pub mod algorithms;
mod catalogue;
mod layout;
mod memory;
mod replay;
mod run;
mod scene;
mod schedule;
mod shape;
pub mod tuning;

pub use catalogue::{Algorithm, Collective};
pub use layout::{Hosts, Place, Teams};
pub use memory::{Elements, Memory, Region};
pub use replay::Replay;
pub use run::{Arrival, Fault, Found, Link, Operands, Progress, Run};
pub use scene::{Operation, Placement, Scene};
pub use schedule::{Area, MOST_BEATS_AHEAD, Notice, POST_BYTES, Peer, Schedule, Shared, Span, Step};
pub use shape::{Blocks, Root, Seat};
pub use tuning::{Question, Tuning};
