//! How a process learns its job and meets others.

mod client;
pub mod control;
mod error;
mod host_map;
mod identity;

pub use client::{Client, Job, abort_status};
pub use error::PmiError;
pub use host_map::{HostBlock, HostMap};
pub use identity::{JobId, MAX_JOB_SIZE, ProcessId};
