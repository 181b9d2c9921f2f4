//! Accepting and connecting.

use std::io;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use weft_comm::Info;
use weft_fabric::{Call, Line, Port};
use weft_os::{net, sockets};

use super::GLANCE;
use crate::comms::{Party, Way};
use crate::{Class, CommId, Engine, Error, Guard, Result, error};

/// Waits begin again after this, to notice a port that another thread has closed, or a host that is silent.
pub(super) const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// What an accept gives a caller that it has welcomed, beyond its own limit.
const ANSWER_TIME: Duration = Duration::from_secs(1);

/// What each side of `MPI_Comm_join` writes: the name of a port, padded with spaces.
const JOINING_BYTES: usize = 256;

/// When to give up waiting for the other side, by the key `timeout`.
struct Deadline(Option<(Instant, Duration)>);

impl Deadline {
    fn of(hints: &Info) -> Result<Deadline> {
        let Some(text) = hints.get("timeout") else { return Ok(Deadline(None)) };
        let limit = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limit =
            limit.ok_or_else(|| error!(InfoValue, "the key timeout is {text:?}, not a number of seconds"))?;
        Ok(Deadline(Some((Instant::now(), limit))))
    }

    /// How long the next wait may be.
    fn next_wait(&self, missing: &str, grace: Duration) -> Result<Duration> {
        let Some((start, limit)) = self.0 else { return Ok(LONGEST_WAIT) };
        let left =
            limit.saturating_add(grace).checked_sub(start.elapsed()).map(|left| left.min(LONGEST_WAIT));
        left.ok_or_else(|| {
            error!(Port, "nobody {missing} within the key timeout, {} seconds", limit.as_secs_f64())
        })
    }
}

/// Errors never show a port's name, which holds its secret.
fn not_open() -> Error {
    error!(Port, "port_name is no port that this process has opened and not closed")
}

fn cannot_listen(cause: io::Error) -> Error {
    error!(Port, "cannot listen on a port: {cause}")
}

fn cannot_call(cause: io::Error) -> Error {
    if net::says_peer_has_ended(&cause) {
        error!(
            Port,
            "the port has been closed, or its process has ended or runs another version of Weft; get a new name"
        )
    } else {
        error!(Port, "cannot reach the port: {cause}")
    }
}

impl Engine {
    pub(super) fn new_port(&self) -> Result<Port> {
        Port::open(self.running_job()).map_err(cannot_listen)
    }

    pub fn open_port(&mut self) -> Result<String> {
        let port = self.new_port()?;
        let name = port.name();
        self.jobs.ports.insert(name.clone(), port);
        Ok(name)
    }

    pub fn close_port(&mut self, name: &str) -> Result<()> {
        self.jobs.ports.remove(name.trim()).map(drop).ok_or_else(not_open)
    }

    pub(super) fn party(&self, comm: CommId, root: i32, class: Class) -> Result<Party> {
        let size = self.intracomm(comm, "comm")?.size();
        let leader = u32::try_from(root).ok().filter(|&root| root < size);
        let leader =
            leader.ok_or_else(|| error!(Root, "root is {root}, but comm has ranks 0 to {}", size - 1))?;
        Ok(Party::new(comm, leader, class))
    }
}

impl Guard<'_> {
    /// Only the root calls `arguments`, for the port's name and the info.
    pub fn accept(
        &mut self,
        comm: CommId,
        root: i32,
        arguments: impl FnOnce(&Engine) -> Result<(String, Info)>,
    ) -> Result<CommId> {
        self.join_at_port(comm, root, arguments, |mpi, name, deadline| {
            loop {
                let port = mpi.jobs.ports.get_mut(name.trim()).ok_or_else(not_open)?;
                if let Some(line) = port.accept().map_err(cannot_listen)? {
                    return Ok(line);
                }
                let grace = if port.has_welcomed() { ANSWER_TIME } else { Duration::ZERO };
                let limit = deadline.next_wait("connected", grace).inspect_err(|_| port.hang_up())?;
                let descriptor = port.descriptor();
                mpi.wait_on(&[descriptor], limit);
            }
        })
    }

    /// As [`Guard::accept`].
    pub fn connect(
        &mut self,
        comm: CommId,
        root: i32,
        arguments: impl FnOnce(&Engine) -> Result<(String, Info)>,
    ) -> Result<CommId> {
        self.join_at_port(comm, root, arguments, |mpi, name, deadline| {
            let call = Call::to(name, mpi.me());
            let call = call.ok_or_else(|| {
                error!(Port, "port_name is not the whole of a name that Weft's MPI_Open_port gave")
            })?;
            let mut call = call.map_err(cannot_call)?;
            loop {
                if let Some(line) = call.poll().map_err(cannot_call)? {
                    return Ok(line);
                }
                let (descriptor, limit) =
                    (call.descriptor(), deadline.next_wait("accepted", Duration::ZERO)?);
                mpi.wait_on(descriptor.as_slice(), descriptor.map_or(GLANCE, |_| limit));
            }
        })
    }

    fn join_at_port(
        &mut self,
        comm: CommId,
        root: i32,
        arguments: impl FnOnce(&Engine) -> Result<(String, Info)>,
        reach: impl FnOnce(&mut Self, &str, Deadline) -> Result<Line>,
    ) -> Result<CommId> {
        self.join_groups(self.party(comm, root, Class::Port)?, |mpi| {
            let (name, hints) = arguments(mpi)?;
            reach(mpi, &name, Deadline::of(&hints)?).map(Way::Line)
        })
    }

    /// With the process at the other end of a connected socket, on which nothing is left unread.
    pub fn join(&mut self, socket: RawFd) -> Result<CommId> {
        let ours = self.open_port()?;
        let joined = self.swap_names(socket, &ours).and_then(|theirs| {
            let (comm, named) = (crate::COMM_SELF, |name: &str| Ok((name.to_owned(), Info::default())));
            if *ours < *theirs.trim() {
                self.accept(comm, 0, |_| named(&ours))
            } else {
                self.connect(comm, 0, |_| named(&theirs))
            }
        });
        self.close_port(&ours).and(joined)
    }

    fn swap_names(&mut self, socket: RawFd, ours: &str) -> Result<String> {
        let failed = |cause: io::Error| {
            error!(Arg, "fd is {socket}, not a socket whose other end calls MPI_Comm_join: {cause}")
        };
        let (ours, mut theirs) = (format!("{ours:JOINING_BYTES$}"), [0; JOINING_BYTES]);
        let (mut sent, mut received) = (0, 0);
        loop {
            sent += sockets::try_send(socket, &ours.as_bytes()[sent..]).map_err(failed)?;
            received += sockets::try_receive(socket, &mut theirs[received..]).map_err(failed)?;
            match (sent, received) {
                (JOINING_BYTES, JOINING_BYTES) => return Ok(String::from_utf8_lossy(&theirs).into_owned()),
                (JOINING_BYTES, _) => self.wait_on(&[socket], LONGEST_WAIT),
                _ => self.wait_on(&[], GLANCE),
            }
        }
    }

    pub(crate) fn swap_on(&mut self, line: &mut Line, ours: &[u8]) -> io::Result<Vec<u8>> {
        line.send(ours);
        let mut theirs = None;
        loop {
            if theirs.is_none() {
                theirs = line.receive()?;
            }
            match (line.flush(), theirs.take()) {
                (true, Some(theirs)) => return Ok(theirs),
                (true, None) => self.wait_on(&[line.descriptor()], LONGEST_WAIT),
                (false, early) => {
                    theirs = early;
                    self.wait_on(&[], GLANCE);
                }
            }
        }
    }
}
