//! `mpiexec`. A coordinator decides the job's fate; a process on each host starts and serves the ranks.
//!
//! The two share nothing but a [`wire::Link`], and each ends the job's processes if the other is killed.

mod agreement;
mod coordinator;
mod crew;
mod directory;
mod family;
mod host;
mod hostlist;
mod job;
mod link;
mod network;
mod options;
mod remote;
mod signals;
mod spawning;
mod universe;
mod verdict;
mod wire;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, Timespec, poll};
use rustix::io::Errno;
use weft_pmi::HostMap;

use coordinator::Coordinator;
use job::Job;
use options::Wish;
pub use remote::helper::run as run_helper;
pub use spawning::keeper::run as run_keeper;
use universe::{HERE, Universe};

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let text = match options::parse(arguments)? {
        Wish::Help => options::HELP,
        Wish::Version => concat!("mpiexec (Weft) ", env!("CARGO_PKG_VERSION"), "\n"),
        Wish::Run { mut apps, binding, size, placement } => {
            let time_limit = options::time_limit(&env::var_os("MPIEXEC_TIMEOUT").unwrap_or_default())?;
            let (names, map) = match &placement.hosts[..] {
                [] => (vec![HERE.to_owned()], HostMap::single_host(size)),
                hosts => hostlist::place(hosts, (!placement.fills_slots).then_some(size))?,
            };
            if placement.fills_slots {
                apps[0].ranks = map.size();
            }
            let mut universe = Universe::new(placement.hosts, placement.agent, map.size());
            universe.size = options::universe_size()?.unwrap_or(universe.size).max(map.size());
            let launch = universe.launch(apps, binding, names, map, env::vars_os().collect())?;
            let first = Job::new(launch, None, time_limit);
            return Coordinator::new(universe, time_limit)?.run(first).map(ExitCode::from);
        }
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// Sleeps until a descriptor is ready or `limit` has passed, and tells which are ready.
fn wait_for<const N: usize>(mut watched: [PollFd<'_>; N], limit: Option<Duration>) -> Result<[bool; N]> {
    sleep_on(&mut watched, limit)?;
    Ok(watched.map(|fd| !fd.revents().is_empty()))
}

/// For callers that then try everything.
fn wait_for_any<'a>(watched: impl Iterator<Item = PollFd<'a>>, limit: Option<Duration>) -> Result<()> {
    sleep_on(&mut watched.collect::<Vec<_>>(), limit)
}

fn sleep_on(watched: &mut [PollFd<'_>], limit: Option<Duration>) -> Result<()> {
    match poll(watched, timespec(limit).as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(errno).context("cannot wait for events"),
    }
}

/// Callers wait in loops, so a long limit may be cut to what every kernel accepts.
fn timespec(limit: Option<Duration>) -> Option<Timespec> {
    limit.and_then(|limit| limit.min(Duration::from_secs(86_400)).try_into().ok())
}
