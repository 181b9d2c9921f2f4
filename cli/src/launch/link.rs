//! What the coordinator and a host say to each other: a [`Plan`], then [`Order`]s one way and [`Report`]s
//! the other. Closing the link tells the host to end at once.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weft_pmi::control::Secret;
use weft_pmi::{HostMap, JobId};

/// Above what a command line and an environment can hold.
const MAX_FRAME_BYTES: usize = 1 << 24;

/// One host's part in a job.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub job: JobId,
    pub secret: Secret,
    pub network_key: u64,
    pub hosts: HostMap,
    pub host: u32,
    /// In order of rank, for the whole job.
    pub apps: Vec<App>,
    pub binding: Binding,
    pub environment: Vec<(OsString, OsString)>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct App {
    pub ranks: u32,
    pub directory: Option<OsString>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    Share,
    Core,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Signals every process of the job, but for those that the terminal has signalled already.
    SignalAll { signal: i32, from_terminal: bool },
    /// Signals one process for each rank: the one that is in MPI, or else the one that was started.
    SignalRanks { signal: i32 },
    /// Kills every process of the job. Their output is still delivered.
    Kill,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// Some rank has initialised MPI for the `count`th time, so all must.
    Joined {
        count: u32,
    },
    /// The process that had initialised MPI went away without finalizing.
    Lost {
        rank: u32,
    },
    Aborted {
        rank: u32,
        code: i32,
        message: String,
    },
    /// The process that was started for a rank has ended.
    Ended {
        rank: u32,
        ending: Ending,
        joins: u32,
        finalized: bool,
    },
    /// The host could not do its part.
    Failed(Failure),
    /// No process is left, and all output is written.
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
}

/// The launcher's exit status, and the line that explains it.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl Display) -> Failure {
        Failure { status, message: message.to_string() }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        error.downcast().unwrap_or_else(|error| Failure::new(1, format!("{error:#}")))
    }
}

/// Frames on a byte stream, each after its length.
pub struct Link(UnixStream);

impl Link {
    pub fn pair() -> io::Result<(Link, Link)> {
        UnixStream::pair().map(|(one, other)| (Link(one), Link(other)))
    }

    /// A failure is left for [`Link::receive`] to find, after whatever the other side last said.
    pub fn send(&self, message: &impl Serialize) {
        let mut frame = postcard::to_extend(message, vec![0; 4]).expect("frames hold only plain data");
        let bytes = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&bytes.to_le_bytes());
        let _ = (&self.0).write_all(&frame);
    }

    /// `None` once the other side has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> Option<T> {
        let mut length = [0; 4];
        (&self.0).read_exact(&mut length).ok()?;
        let bytes = Some(u32::from_le_bytes(length) as usize).filter(|&bytes| bytes <= MAX_FRAME_BYTES)?;
        let mut frame = vec![0; bytes];
        (&self.0).read_exact(&mut frame).ok()?;
        postcard::from_bytes(&frame).ok()
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
