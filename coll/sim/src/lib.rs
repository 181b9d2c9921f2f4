//! Runs all ranks' collective schedules on paper. No part of the library depends on this.
//!
//! A [`Job`] and a [`Call`] give each process its real schedule, which [`check`] follows over symbolic data
//! and the [`model`] times.

mod call;
pub mod check;
mod job;
pub mod model;
mod program;
mod topology;

pub use call::{Call, Kind};
pub use job::{Group, Job, Spread};
pub use program::Program;
