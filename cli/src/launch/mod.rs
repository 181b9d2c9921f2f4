//! `mpiexec`. A coordinator decides the job's fate; a process on each host starts and serves the ranks.
//!
//! The two share nothing but a [`wire::Link`], and each ends the job's processes if the other is killed.

mod agreement;
mod coordinator;
mod directory;
mod family;
mod host;
mod hostlist;
mod link;
mod network;
mod options;
mod remote;
mod signals;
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
use weft_os::settings;
use weft_pmi::control::Secret;
use weft_pmi::{HostMap, JobId, MAX_JOB_SIZE};

use link::Plan;
use options::Wish;
pub use remote::helper::run as run_helper;

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let text = match options::parse(arguments)? {
        Wish::Help => options::HELP,
        Wish::Version => concat!("mpiexec (Weft) ", env!("CARGO_PKG_VERSION"), "\n"),
        Wish::Run { mut apps, binding, mut size, placement } => {
            let time_limit = options::time_limit(&env::var_os("MPIEXEC_TIMEOUT").unwrap_or_default())?;
            let mut elsewhere = None;
            if !placement.hosts.is_empty() {
                let (names, map) =
                    hostlist::place(&placement.hosts, (!placement.fills_slots).then_some(size))?;
                size = map.size();
                if placement.fills_slots {
                    apps[0].ranks = size;
                }
                if !matches!(&names[..], [only] if remote::is_this_machine(only)) {
                    elsewhere = Some((map, (names, remote::Rules::new(placement.agent.as_deref())?)));
                }
            }
            let (map, helpers) = elsewhere.unzip();
            let hosts = size.min(settings::VIRTUAL_HOSTS.number(1..=MAX_JOB_SIZE.into())? as u32);
            let plan = Plan {
                job: JobId::random()?,
                secret: Secret::random()?,
                network_key: JobId::random()?.0,
                hosts: map.unwrap_or_else(|| HostMap::cyclic(size, hosts)),
                here: 0..hosts,
                apps,
                binding,
                environment: env::vars_os().collect(),
                directory: None,
                network_address: helpers.is_none().then(network::local_address).transpose()?,
                merges_output: false,
            };
            return coordinator::run(plan, helpers, time_limit).map(ExitCode::from);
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
