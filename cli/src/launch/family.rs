//! This process's descendants. It adopts their orphans, so none can slip away by forking or `setsid`.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{self, WaitId, WaitIdOptions, WaitOptions};

use super::link::Ending;
use super::signals::{self, Signals};
use super::wait_for;

/// How long to wait for a killed process: one that is another user's, or stuck in the kernel, may never end.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a part of the launcher gets to exit once its link is closed.
pub const TO_EXIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: u32,
    pub group: u32,
}

pub struct Family {
    /// Readable when a child has ended.
    deaths: Signals,
    /// Children that this process had before it became the launcher, such as a shell's `tee`.
    inherited: Vec<u32>,
}

impl Family {
    pub fn found() -> Result<Family> {
        let deaths = Signals::catch(&[libc::SIGCHLD]).context("cannot watch for the ends of processes")?;
        // Emulators lack this call; orphans then pass to init, and all else works.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        let mut family = Family { deaths, inherited: Vec::new() };
        if family.has_children() {
            family.inherited = family.descendants().iter().map(|child| child.pid).collect();
        }
        Ok(family)
    }

    pub fn watch(&self) -> PollFd<'_> {
        PollFd::new(&self.deaths, PollFlags::IN)
    }

    pub fn has_children(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(process::waitid(WaitId::All, peek), Err(Errno::CHILD))
    }

    /// Collects the children that have ended, the first to end first.
    pub fn reap(&self) -> Vec<(u32, Ending)> {
        let first = self.deaths.take().map(|caught| caught.sender);
        let mut ended = Vec::new();
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let exited = Ending::Exited(status.exit_status().unwrap_or_default() as u8);
            ended.push((
                pid.as_raw_pid() as u32,
                status.terminating_signal().map_or(exited, Ending::Signalled),
            ));
        }
        ended.sort_by_key(|&(pid, _)| Some(pid) != first);
        ended
    }

    /// Parents come before their children.
    pub fn descendants(&self) -> Vec<Process> {
        let mut children = children_by_parent().unwrap_or_default();
        let mut found = children.remove(&std::process::id()).unwrap_or_default();
        found.retain(|child| !self.inherited.contains(&child.pid));
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        found
    }

    /// Gives the children a moment to exit, and then kills what is left.
    pub fn see_off(&self) -> Result<()> {
        while self.has_children() && wait_for([self.watch()], Some(TO_EXIT))? == [true] {
            self.reap();
        }
        self.kill_all()
    }

    /// Kills every descendant, and collects them.
    pub fn kill_all(&self) -> Result<()> {
        loop {
            self.reap();
            // One that forked while the last list was being made has left a child for this one.
            let left = if self.has_children() { self.descendants() } else { Vec::new() };
            left.iter().for_each(|process| signals::send(process.pid, libc::SIGKILL));
            if left.is_empty() || wait_for([self.watch()], Some(PATIENCE))? == [false] {
                return Ok(());
            }
        }
    }
}

/// `None` without a /proc of our own PID namespace, since another's numbers would name the wrong processes.
fn children_by_parent() -> Option<HashMap<u32, Vec<Process>>> {
    if fs::read_link("/proc/self").ok()?.to_str()?.parse() != Ok(std::process::id()) {
        return None;
    }
    let mut children = HashMap::<_, Vec<_>>::new();
    let pids = fs::read_dir("/proc").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for (parent, process) in pids.filter_map(parent_of) {
        children.entry(parent).or_default().push(process);
    }
    Some(children)
}

fn parent_of(pid: u32) -> Option<(u32, Process)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name, in brackets, may hold anything. The state, the parent and the group follow it.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut numbers = fields.split_whitespace().skip(1).map(|field| field.parse().ok());
    Some((numbers.next()??, Process { pid, group: numbers.next()?? }))
}
