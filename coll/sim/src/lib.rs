//! Runs all ranks' collective schedules on paper. No part of the library depends on this.
//!
//! A [`Job`] and a [`Call`] give each process its real schedule, which [`check`] follows over symbolic data.

mod call;
pub mod check;
mod job;
mod program;

pub use call::{Call, Kind};
pub use job::{Group, Job, Spread};
pub use program::Program;
