//! Who a process is. Ranks belong to communicators; below them a process is (job, index).

use std::{fmt, io};

use rustix::io::retry_on_intr;
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

/// The processes that were started together. Random, so that separately started jobs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl JobId {
    pub fn random() -> io::Result<JobId> {
        Ok(JobId(u64::from_ne_bytes(random_bytes()?)))
    }
}

pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    const { assert!(N <= 256, "the kernel fills only small requests in one go") };
    let mut bytes = [0; N];
    retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()))?;
    Ok(bytes)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// How the names begin of the files in `/dev/shm` that another library makes for a job's processes.
pub fn shm_file_prefix(job: JobId) -> String {
    format!("weft-{:016x}-", job.0)
}
