//! What can go wrong with a transport, each with its remedy.

use std::io;

use weft_os::net::host_name;
use weft_os::settings::SettingError;
use weft_pmi::{PmiError, ProcessId};

#[derive(Debug, thiserror::Error)]
pub enum FabricError {
    #[error("cannot map {bytes} bytes of shared memory: {cause}; check `ulimit -v` and `ulimit -f`")]
    SharedMemory { bytes: usize, cause: io::Error },
    #[error("cannot make a socket to sleep on: {0}; check `ulimit -n`")]
    Doorbell(io::Error),
    #[error("no transport reaches {0}")]
    Unreachable(ProcessId),
    #[error(
        "the job has several hosts, and WEFT_TRANSPORT allows no network; add ofi:tcp to it, or unset it"
    )]
    NoNetwork,
    #[error("{}: no libfabric; install it (libfabric1), or name it in WEFT_LIBFABRIC: {}", host_name(), .0)]
    NoLibfabric(String),
    #[error("{}: cannot use {transport}: {cause}; {remedy}", host_name())]
    Unusable { transport: String, cause: String, remedy: &'static str },
    #[error(
        "{}: cannot pin {bytes} bytes: {cause}; raise `ulimit -l`, or set WEFT_TRANSPORT=shm,ofi:tcp",
        host_name()
    )]
    Pin { bytes: usize, cause: String },
    #[error(
        "{} uses {ours}, but rank {index} on {host} uses {theirs}; set WEFT_TRANSPORT to what all hosts have",
        host_name()
    )]
    Mismatch { ours: String, theirs: String, index: u32, host: String },
    #[error("{}: the link to {peer} over {transport} ({device}) failed: {cause}", host_name())]
    Link { peer: String, transport: String, device: String, cause: String },
    #[error("{}: cannot link to another job: {}; check `ulimit -n`", host_name(), .0)]
    OtherJobs(io::Error),
    #[error("lost {process}, on {host}: {cause}")]
    Lost { process: ProcessId, host: String, cause: String },
    #[error(transparent)]
    Launcher(#[from] PmiError),
    #[error(transparent)]
    Setting(#[from] SettingError),
}
