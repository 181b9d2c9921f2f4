//! Who a process is. Ranks belong to communicators; below them a process is (job, index).

use std::fmt;

/// The processes that were started together. Random, so that separately started jobs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId {
    pub job: JobId,
    pub index: u32,
}

/// A context id has 24 bits for the index of the process that minted it.
pub const MAX_JOB_SIZE: u32 = 1 << 24;

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} of job {:016x}", self.index, self.job.0)
    }
}
