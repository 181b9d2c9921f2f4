//! The process that the user started: it takes signals, hears the host's reports and gives orders.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};

use super::directory::Directory;
use super::family::Family;
use super::link::{Ending, Failure, Order, Plan, Report};
use super::signals::{self, Caught, Signals};
use super::verdict::{Step, Verdict};
use super::wire::Link;
use super::{host, wait_for};
use weft_pmi::control::Received;

const ENDING: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
const PASSED_ON: [i32; 5] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGTSTP, libc::SIGCONT];
/// How long the host's process gets to exit once its link is closed.
const TO_EXIT: Duration = Duration::from_secs(1);

/// Runs a job, and returns the launcher's exit status.
pub fn run(plan: &Plan, time_limit: Option<Duration>) -> Result<u8> {
    let mut caught = [&ENDING[..], &PASSED_ON].concat();
    // Under nohup the job outlives its terminal.
    caught.retain(|&signal| signal != libc::SIGHUP || !signals::is_ignored(signal));
    let signals = Signals::catch(&caught).context("cannot catch signals")?;
    let family = Family::found()?;
    let (mut link, host) = fork_host().context("cannot start a process")?;
    link.send(plan);

    let verdict = Verdict::new(plan.hosts.size(), time_limit);
    let mut job = Coordinator { signals, verdict, start: Instant::now(), explanation: None, leaving: false };
    let host_lost = job.supervise(&mut link)?;
    drop(link);
    let ending = collect(&family, host)?;
    if ending != Some(Ending::Exited(0)) {
        family.kill_all()?;
    }
    if host_lost {
        let how = match ending {
            Some(Ending::Signalled(signal)) => format!("was killed by {}", signals::describe(signal)),
            _ => "ended early".to_owned(),
        };
        let failure =
            Failure::new(1, format!("the process that looks after the ranks ({}) {how}", host::NAME));
        job.verdict.hear(Report::Failed(failure), job.start.elapsed());
    }
    job.explain_at_last()?;
    Ok(job.verdict.status())
}

/// Starts the host's part on this machine. A fork is several times quicker than a new executable.
fn fork_host() -> io::Result<(Link, u32)> {
    let (ours, mut theirs) = Link::pair()?;
    // SAFETY: the launcher has no other thread, so the child may do anything.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            drop(ours);
            host::serve(&mut theirs);
            // SAFETY: it has no precondition.
            unsafe { libc::_exit(0) }
        }
        pid => Ok((ours, pid as u32)),
    }
}

/// How the host's process ended, if it does so in time.
fn collect(family: &Family, host: u32) -> Result<Option<Ending>> {
    while wait_for([family.watch()], Some(TO_EXIT))? == [true] {
        if let Some((_, ending)) = family.reap().into_iter().find(|&(pid, _)| pid == host) {
            return Ok(Some(ending));
        }
    }
    Ok(None)
}

struct Coordinator {
    signals: Signals,
    verdict: Verdict,
    start: Instant,
    /// A line that waits for room on standard error: blocking there would leave signals unanswered.
    explanation: Option<String>,
    leaving: bool,
}

impl Coordinator {
    /// Returns when the job is over, with whether the host vanished.
    fn supervise(&mut self, link: &mut Link) -> Result<bool> {
        let mut directory = Directory::new(1);
        loop {
            self.wait(Some(link))?;
            loop {
                match link.receive() {
                    Received::Frame(Report::Done) => return Ok(false),
                    Received::Frame(Report::Question { round, question }) => {
                        for (_, news) in directory.hear(0, round, question) {
                            link.send(&Order::Answer { round, news });
                        }
                    }
                    Received::Frame(report) => self.verdict.hear(report, self.start.elapsed()),
                    Received::Nothing => break,
                    Received::Closed => return Ok(true),
                }
            }
            self.take_steps(Some(link));
            if self.leaving {
                return Ok(false);
            }
        }
    }

    fn explain_at_last(&mut self) -> Result<()> {
        self.queue_explanation();
        while self.explanation.is_some() {
            self.wait(None)?;
            if self.leaving {
                break;
            }
            self.take_steps(None);
        }
        Ok(())
    }

    /// Sleeps until there is something to do, and takes signals.
    fn wait(&mut self, mut link: Option<&mut Link>) -> Result<()> {
        let deadline = if self.leaving { Some(Duration::ZERO) } else { self.verdict.next_deadline() };
        let limit = deadline.map(|at| at.saturating_sub(self.start.elapsed()));
        let (stderr, signalled) = (io::stderr(), || PollFd::new(&self.signals, PollFlags::IN));
        let unwatched = || PollFd::new(&self.signals, PollFlags::empty());
        let [reports, orders] = link.as_ref().map_or_else(|| [unwatched(), unwatched()], |link| link.watch());
        let room = self.explanation.as_ref().map_or_else(unwatched, |_| PollFd::new(&stderr, PollFlags::OUT));
        let [has_room, ..] = wait_for([room, reports, orders, signalled()], limit)?;
        if let Some(line) = self.explanation.take_if(|_| has_room) {
            // There is nowhere left to report a failure to.
            let _ = stderr.lock().write_all(line.as_bytes());
        }
        // Before the report, since ranks that a key press killed did not fail by themselves.
        while let Some(caught) = self.signals.take() {
            self.pass_on(caught, link.as_deref_mut());
        }
        Ok(())
    }

    fn pass_on(&mut self, Caught { signal, from_terminal, .. }: Caught, link: Option<&mut Link>) {
        let order = match signal {
            _ if ENDING.contains(&signal) => {
                return self.verdict.interrupted(signal, from_terminal, self.start.elapsed());
            }
            libc::SIGTSTP | libc::SIGCONT => Order::SignalAll { signal, from_terminal },
            _ => Order::SignalRanks { signal },
        };
        link.into_iter().for_each(|link| link.send(&order));
        if signal == libc::SIGTSTP {
            signals::suspend();
        }
    }

    fn take_steps(&mut self, mut link: Option<&mut Link>) {
        while let Some(step) = self.verdict.next_step(self.start.elapsed()) {
            match step {
                Step::Give(order) => link.iter_mut().for_each(|link| link.send(&order)),
                Step::Explain => self.queue_explanation(),
                Step::Leave => self.leaving = true,
            }
        }
    }

    fn queue_explanation(&mut self) {
        self.explanation = self.explanation.take().or_else(|| self.verdict.take_explanation());
    }
}
