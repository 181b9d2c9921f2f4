//! From a plan to running ranks.

use std::collections::HashMap;
use std::fs::File;
use std::iter;
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use rustix::process::Rlimit;
use weft_pmi::control::{CONTROL_VARIABLE, RANK_VARIABLE};

use super::binding::{self, Cpus, Division};
use super::door::{self, Door};
use super::output::Outlets;
use super::program::{Program, assignment};
use super::spawn::{Child, Spawner};
use crate::launch::link::Plan;

const SIZE_VARIABLE: &str = "WEFT_SIZE";
const BINDING_VARIABLE: &str = "WEFT_BINDING";
/// Two for output, and a control connection.
const DESCRIPTORS_PER_RANK: u64 = 3;
const SPARE_DESCRIPTORS: u64 = 32 + door::MAX_STRANGERS as u64;

/// Starts this host's ranks. Returns their door, and the rank of each process.
pub fn start_ranks(plan: &Plan, outlets: &mut Outlets) -> Result<(Door, HashMap<u32, u32>)> {
    let count = plan.here.clone().map(|host| plan.hosts.local_count(host)).sum();
    let null = File::open("/dev/null").context("cannot open /dev/null")?;
    let user_limit = make_room_for(count, &null)?;
    let appnums = (0..).zip(&plan.apps).flat_map(|(appnum, app)| iter::repeat_n(appnum, app.ranks as usize));
    let mut ranks: Vec<(u32, u32)> = (0..).zip(appnums).collect();
    ranks.retain(|&(rank, _)| plan.here.contains(&plan.hosts.host_of(rank)));

    // A launcher that a rank started must not hand on that rank's identity.
    let ours = [CONTROL_VARIABLE, RANK_VARIABLE, SIZE_VARIABLE, BINDING_VARIABLE];
    let is_spawned = plan.parent_port.is_some();
    // Every program is found before any starts.
    let mut programs = HashMap::new();
    for same_app in ranks.chunk_by(|one, next| one.1 == next.1) {
        let appnum = same_app[0].1;
        let (app, mut environment) = (&plan.apps[appnum as usize], plan.environment.clone());
        for (name, value) in &app.variables {
            environment.retain(|(other, _)| other != name);
            environment.push((name.clone(), value.clone()));
        }
        environment.retain(|(name, _)| !ours.iter().any(|ours| name == ours));
        programs.insert(appnum, Program::find(app, &environment, is_spawned)?);
    }

    let allowed = Cpus::allowed();
    let Division { shares, localities } = binding::divide(&allowed, ranks.len(), plan.binding)?;
    let door = Door::open(plan, &ranks, &localities, allowed.count().max(1))
        .context("cannot listen for the ranks")?;
    let control = assignment(CONTROL_VARIABLE, door.address().to_string())?;
    let size = assignment(SIZE_VARIABLE, plan.hosts.size().to_string())?;

    let (mut spawner, mut started) = (Spawner::default(), HashMap::new());
    for (nth, &(rank, appnum)) in ranks.iter().enumerate() {
        let cpus = shares.get(nth);
        let binding = assignment(BINDING_VARIABLE, cpus.map_or("none".to_owned(), Cpus::to_string))?;
        let (stdout, stderr) =
            outlets.open(rank).with_context(|| format!("cannot make a pipe for rank {rank}"))?;
        let child = Child {
            program: &programs[&appnum],
            variables: &[&control, &size, &binding, &assignment(RANK_VARIABLE, rank.to_string())?],
            stdin: (rank != 0 || is_spawned).then(|| null.as_fd()),
            stdout: stdout.as_fd(),
            stderr: stderr.as_ref().unwrap_or(&stdout).as_fd(),
            cpus: cpus.map(Cpus::mask),
            descriptor_limit: user_limit,
        };
        started.insert(spawner.spawn(&child, rank)?, rank);
    }
    Ok((door, started))
}

/// Raises this process's descriptor limit, and returns the user's for the ranks to get back.
fn make_room_for(ranks: u32, any: &File) -> Result<Rlimit> {
    let needed = u64::from(ranks) * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS;
    let limit = weft_os::descriptors::allow_most().context("cannot raise the limit on file descriptors")?;
    let hard = limit.maximum.unwrap_or(u64::MAX);
    ensure!(
        needed <= hard,
        "{ranks} ranks on one host need {needed} file descriptors, and the hard limit is {hard}; start fewer, or \
         have `ulimit -Hn` raised"
    );
    // Once a process has a second thread, each growth of its descriptor table stalls it for milliseconds.
    rustix::io::fcntl_dupfd_cloexec(any, needed as i32 - 1).context("cannot reserve file descriptors")?;
    Ok(limit)
}
