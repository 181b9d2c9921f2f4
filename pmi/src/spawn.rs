//! Asking the launcher for another job.
//!
//! Each request has a socket pair of its own, the line. Its first frame brings a memory file with the
//! [`SpawnOrder`], which may be of any size, and the launcher gets its end over the control socket.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{env, io};

use serde::{Deserialize, Serialize};

use crate::control::{Connection, MAX_FRAME_BYTES, Received, decode, encode};

/// More than a program can be started with.
const MAX_ORDER_BYTES: usize = 8 << 20;

/// One command of a spawn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The program, then its arguments.
    pub command: Vec<OsString>,
    /// How many processes are wanted. Only the key `soft` allows fewer.
    pub most: u32,
    /// The info, as the user gave it.
    pub keys: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SpawnNews {
    /// How many processes each program gets. This comes before any of them can have joined.
    Started { counts: Vec<u32> },
    /// No child is left. This may follow `Started`.
    Failed { cause: String },
}

/// All that the launcher needs to know of a spawn.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpawnOrder {
    pub programs: Vec<Program>,
    pub parent_port: String,
    /// The parent's, as is the environment.
    pub directory: OsString,
    pub environment: Vec<(OsString, OsString)>,
}

/// A spawn that is under way. Dropping it before all the children have joined kills them.
#[derive(Debug)]
pub struct Spawning {
    line: Connection,
}

impl Spawning {
    /// Also returns the launcher's end of the line.
    pub(crate) fn open(programs: Vec<Program>, parent_port: &str) -> io::Result<(Spawning, Connection)> {
        let directory = env::current_dir().map_err(|error| {
            io::Error::other(format!("the working directory is not usable ({error}); change to another"))
        })?;
        let order = SpawnOrder {
            programs,
            parent_port: parent_port.to_owned(),
            directory: directory.into(),
            environment: env::vars_os().collect(),
        };
        let order = encode(Vec::new(), &order);
        if order.len() > MAX_ORDER_BYTES {
            return Err(io::Error::other("the arguments and the environment pass 8 MiB; shorten them"));
        }
        let mut file = File::from(weft_os::mapping::memory_file("weft-spawn")?);
        file.write_all(&order)?;
        file.rewind()?;
        let (line, theirs) = Connection::pair()?;
        line.send(&[0], Some(file.as_fd()))?;
        line.never_block()?;
        Ok((Spawning { line }, theirs))
    }

    /// Readable when there is news.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }

    /// Never blocks.
    pub fn poll(&mut self) -> Option<SpawnNews> {
        let news = match self.line.receive_with(|frame| decode(frame).ok()) {
            Received::Frame(news) => news,
            Received::Nothing => return None,
            Received::Closed => SpawnNews::Failed {
                cause: "Weft's launcher went away while it started the processes; look for its message, or \
                        for what killed it"
                    .to_owned(),
            },
        };
        if let SpawnNews::Failed { .. } = news {
            // The failure is now ours to report. A launcher that has gone need not know.
            let _ = self.line.send(&[0], None);
        }
        Some(news)
    }
}

impl Drop for Spawning {
    fn drop(&mut self) {
        // A process that the program has forked may hold the socket too.
        let _ = rustix::net::shutdown(&self.line, rustix::net::Shutdown::Write);
    }
}

/// The launcher's end of a [`Spawning`]. It never blocks.
pub struct SpawnLine(Connection);

impl SpawnLine {
    /// Takes the descriptor that came with [`crate::control::Request::Spawn`].
    pub fn accept(socket: OwnedFd) -> Option<(SpawnLine, SpawnOrder)> {
        let line = Connection::adopt(socket).ok()?;
        let Received::Frame((_, Some(file))) = line.receive() else { return None };
        let mut order = Vec::new();
        File::from(file).take(MAX_ORDER_BYTES as u64).read_to_end(&mut order).ok()?;
        Some((SpawnLine(line), decode(&order).ok()?))
    }

    pub fn tell(&self, mut news: SpawnNews) {
        if let SpawnNews::Failed { cause } = &mut news {
            cause.truncate(cause.floor_char_boundary(MAX_FRAME_BYTES / 2));
        }
        // A parent that has gone is found by reading.
        let _ = self.0.send(&encode(Vec::new(), &news), None);
    }

    /// Once the parent has stopped waiting, whether that is because it heard of a failure.
    pub fn outcome(&self) -> Option<bool> {
        match self.0.receive() {
            Received::Frame(_) => Some(true),
            Received::Nothing => None,
            Received::Closed => Some(false),
        }
    }
}

impl AsFd for SpawnLine {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opened(argument: &str) -> (Spawning, SpawnLine, SpawnOrder) {
        let program = Program { command: vec!["x".into(), argument.into()], most: 1, keys: Vec::new() };
        let (spawning, theirs) = Spawning::open(vec![program], "port").unwrap();
        let (line, order) = SpawnLine::accept(theirs.as_fd().try_clone_to_owned().unwrap()).unwrap();
        (spawning, line, order)
    }

    #[test]
    fn an_order_may_be_larger_than_a_frame() {
        let long = "a".repeat(20 * MAX_FRAME_BYTES);
        assert!(opened(&long).2.programs[0].command[1] == *long);
    }

    #[test]
    fn the_launcher_learns_whether_a_failure_was_heard() {
        for hears in [false, true] {
            let (mut spawning, line, _) = opened("");
            assert_eq!((spawning.poll(), line.outcome()), (None, None));
            let failure = SpawnNews::Failed { cause: "why".into() };
            line.tell(failure.clone());
            if hears {
                assert_eq!(spawning.poll(), Some(failure));
            }
            drop(spawning);
            assert_eq!(line.outcome(), Some(hears));
        }
    }

    #[test]
    fn a_launcher_that_vanishes_is_a_failure() {
        let (mut spawning, ..) = opened("");
        assert!(matches!(spawning.poll(), Some(SpawnNews::Failed { cause }) if cause.contains("went away")));
    }
}
