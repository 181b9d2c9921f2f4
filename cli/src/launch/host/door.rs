//! The launcher's end of the control socket: it admits ranks, and follows each from init to finalize.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll};
use rustix::io::retry_on_intr;
use weft_pmi::control::{
    Address, Admission, Connection, Listener, Received, Request, Secret, new_host_memory,
};
use weft_pmi::{Job, JobId, MAX_JOB_SIZE, ProcessId};

use crate::launch::link::{Ending, Plan, Report};

/// Connections that may stay silent, beyond one for each rank that is yet to call. The oldest is dropped.
pub const MAX_STRANGERS: usize = 32;
/// Below this, an event's key is a rank; above, a caller's number.
const LISTENER: u64 = MAX_JOB_SIZE as u64;

struct Seat {
    appnum: u32,
    /// How many times the rank has initialised MPI.
    joins: u32,
    finalized: bool,
    connection: Option<Connection>,
}

pub struct Door {
    events: OwnedFd,
    listener: Listener,
    secret: Secret,
    /// The job as rank 0 first sees it.
    job: Job,
    seats: HashMap<u32, Seat>,
    connected: usize,
    /// Connections that have said nothing yet, the oldest first.
    callers: BTreeMap<u64, Connection>,
    last_caller: u64,
    /// For each count of joins, the host's memory and how many ranks have yet to get it.
    memories: HashMap<u32, (OwnedFd, usize)>,
    reports: Vec<Report>,
}

impl Door {
    /// `ranks` pairs each of this host's ranks with the number of its program.
    pub fn open(plan: &Plan, ranks: &[(u32, u32)], host_cores: u32) -> io::Result<Door> {
        let size = plan.hosts.size();
        let seat = |appnum| Seat { appnum, joins: 0, finalized: false, connection: None };
        let door = Door {
            events: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            listener: Listener::bind(plan.secret)?,
            secret: plan.secret,
            job: Job {
                me: ProcessId { job: plan.job, index: 0 },
                size,
                appnum: None,
                universe_size: size.max(host_cores),
                hosts: plan.hosts.clone(),
                launcher_pid: None,
                host_cores,
                machine_ranks: ranks.len() as u32,
                network_key: plan.network_key,
                network_address: Some(std::net::Ipv4Addr::LOCALHOST.into()),
            },
            seats: ranks.iter().map(|&(rank, appnum)| (rank, seat(appnum))).collect(),
            connected: 0,
            callers: BTreeMap::new(),
            last_caller: LISTENER,
            memories: HashMap::new(),
            reports: Vec::new(),
        };
        epoll::add(&door.events, &door.listener, epoll::EventData::new_u64(LISTENER), epoll::EventFlags::IN)?;
        Ok(door)
    }

    pub fn address(&self) -> &Address {
        self.listener.address()
    }

    pub fn watch(&self) -> PollFd<'_> {
        PollFd::new(&self.events, PollFlags::IN)
    }

    pub fn take_reports(&mut self) -> impl Iterator<Item = Report> {
        self.reports.drain(..)
    }

    pub fn process_in_mpi(&self, rank: u32) -> Option<u32> {
        self.seats.get(&rank)?.connection.as_ref()?.peer_pid()
    }

    /// Deals with what has arrived, and waits for nothing.
    pub fn serve(&mut self) -> Result<()> {
        let mut ready = Vec::with_capacity(64);
        retry_on_intr(|| epoll::wait(&self.events, spare_capacity(&mut ready), Some(&Timespec::default())))?;
        for key in ready.iter().map(|event| event.data.u64()) {
            match key {
                ..LISTENER => self.hear_rank(key as u32),
                LISTENER => self.accept().context("cannot accept a rank's connection")?,
                _ => self.hear_caller(key)?,
            }
        }
        Ok(())
    }

    pub fn rank_ended(&mut self, rank: u32, ending: Ending) {
        self.hear_rank(rank);
        let Seat { joins, finalized, .. } = self.seats[&rank];
        self.reports.push(Report::Ended { rank, ending, joins, finalized });
    }

    fn accept(&mut self) -> Result<()> {
        let Some(connection) = self.listener.accept()? else { return Ok(()) };
        self.last_caller += 1;
        let key = self.last_caller;
        epoll::add(&self.events, &connection, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?;
        self.callers.insert(key, connection);
        self.hear_caller(key)?;
        if self.callers.len() + self.connected > self.seats.len() + MAX_STRANGERS {
            self.callers.pop_first();
        }
        Ok(())
    }

    fn hear_caller(&mut self, key: u64) -> Result<()> {
        let Some(connection) = self.callers.remove(&key) else { return Ok(()) };
        match connection.receive_hello(&self.secret) {
            Received::Frame(rank) => self.admit(rank, connection)?,
            Received::Nothing => drop(self.callers.insert(key, connection)),
            Received::Closed => {}
        }
        Ok(())
    }

    /// A rank that has finalized may join again, as when a script runs two programs. Each such round is a
    /// job of its own, with its own memory.
    fn admit(&mut self, rank: u32, connection: Connection) -> Result<()> {
        self.hear_rank(rank);
        let ranks = self.seats.len();
        let Some(seat) = self.seats.get_mut(&rank) else { return Ok(()) };
        if seat.connection.is_some() {
            // It matters to nobody else whether the caller is still there.
            let _ = connection.admit(&Admission::Taken, None);
            return Ok(());
        }
        let me = ProcessId { job: JobId(self.job.me.job.0.wrapping_add(seat.joins.into())), index: rank };
        let welcome = Admission::Welcome(Job { me, appnum: Some(seat.appnum), ..self.job.clone() });
        (seat.joins, seat.finalized) = (seat.joins + 1, false);
        let (memory, awaited) = match self.memories.entry(seat.joins) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                self.reports.push(Report::Joined { count: seat.joins });
                entry.insert((new_host_memory().context("cannot make the ranks' shared memory")?, ranks))
            }
        };
        match connection.admit(&welcome, Some(memory.as_fd())) {
            // A caller that has died is found, like any other, by the event for its closed connection.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                return Err(error).with_context(|| format!("cannot answer rank {rank}"));
            }
            _ => *awaited -= 1,
        }
        if *awaited == 0 {
            self.memories.remove(&seat.joins);
        }
        epoll::modify(
            &self.events,
            &connection,
            epoll::EventData::new_u64(rank.into()),
            epoll::EventFlags::IN,
        )?;
        seat.connection = Some(connection);
        self.connected += 1;
        Ok(())
    }

    fn hear_rank(&mut self, rank: u32) {
        let Some(seat) = self.seats.get_mut(&rank) else { return };
        match seat.connection.as_ref().map_or(Received::Nothing, Connection::receive_request) {
            Received::Nothing => return,
            Received::Frame(Request::Finalize) => seat.finalized = true,
            Received::Frame(Request::Abort { code, message }) => {
                self.reports.push(Report::Aborted { rank, code, message });
            }
            Received::Closed | Received::Frame(_) => self.reports.push(Report::Lost { rank }),
        }
        seat.connection = None;
        self.connected -= 1;
    }
}
