//! How a process learns its job and meets others.

mod identity;

pub use identity::{JobId, MAX_JOB_SIZE, ProcessId};
