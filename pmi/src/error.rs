//! Why a process could not join its job.

use std::io;

use crate::control::{CONTROL_VARIABLE, RANK_VARIABLE};

#[derive(Debug, thiserror::Error)]
pub enum PmiError {
    #[error(
        "{CONTROL_VARIABLE} and {RANK_VARIABLE} are not as mpiexec sets them; leave both alone, or unset \
         {CONTROL_VARIABLE} to run as a job of one"
    )]
    Environment,
    #[error(
        "cannot reach the mpiexec that {CONTROL_VARIABLE} names: {0}; if its job has ended, unset that variable"
    )]
    Unreachable(io::Error),
    #[error(
        "mpiexec turned this process away; run ranks as its user, with the environment that it gave them"
    )]
    Refused,
    #[error(
        "mpiexec speaks version {launcher} of the control protocol and this library version {library}; use \
         the mpiexec that was installed with the library"
    )]
    Version { launcher: u32, library: u32 },
    #[error("a malformed frame arrived on the control socket")]
    Malformed,
    #[error("cannot ask for new processes: {0}")]
    Spawn(io::Error),
    #[error("cannot join the job: {0}")]
    System(#[from] io::Error),
}

impl From<rustix::io::Errno> for PmiError {
    fn from(errno: rustix::io::Errno) -> Self {
        PmiError::System(errno.into())
    }
}
