//! The process that the user started: it takes signals, hears the hosts' reports and gives orders.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};

use super::directory::Directory;
use super::family::{Family, TO_EXIT};
use super::link::{Ending, Failure, Order, Plan, Report};
use super::remote::Rules;
use super::remote::hub::Hub;
use super::signals::{self, Caught, Signals};
use super::verdict::{Step, Verdict};
use super::wire::Link;
use super::{host, wait_for, wait_for_any};
use weft_pmi::control::Received;

const ENDING: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
const PASSED_ON: [i32; 5] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGTSTP, libc::SIGCONT];

/// Runs a job, and returns the launcher's exit status.
pub fn run(
    mut plan: Plan,
    helpers: Option<(Vec<String>, Rules)>,
    time_limit: Option<Duration>,
) -> Result<u8> {
    let mut caught = [&ENDING[..], &PASSED_ON].concat();
    // Under nohup the job outlives its terminal.
    caught.retain(|&signal| signal != libc::SIGHUP || !signals::is_ignored(signal));
    let signals = Signals::catch(&caught).context("cannot catch signals")?;
    let family = Family::found()?;
    let verdict = Verdict::new(plan.hosts.size(), time_limit);
    let mut job = Coordinator {
        signals,
        verdict,
        start: Instant::now(),
        explanation: None,
        leaving: false,
        crew: Crew::Gone,
    };
    match helpers {
        None => job.run_here(&plan, &family)?,
        Some((names, rules)) => {
            let supervised =
                Hub::start(&mut plan, names, &rules).and_then(|hub| job.supervise(Crew::Helpers(hub), &plan));
            job.crew = Crew::Gone;
            family.see_off()?;
            supervised?;
        }
    }
    job.explain_at_last()?;
    Ok(job.verdict.status())
}

/// Whoever takes the coordinator's orders.
enum Crew {
    Host(Link),
    Helpers(Hub),
    Gone,
}

impl Crew {
    /// To one machine, or to all.
    fn give(&mut self, to: Option<u32>, order: &Order) {
        match self {
            Crew::Host(link) => link.send(order),
            Crew::Helpers(hub) => hub.give(to, order),
            Crew::Gone => {}
        }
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
    crew: Crew,
}

impl Coordinator {
    fn run_here(&mut self, plan: &Plan, family: &Family) -> Result<()> {
        let (mut link, host) = host::fork(|| Ok(())).context("cannot start a process")?;
        link.send(plan);
        let host_lost = self.supervise(Crew::Host(link), plan)?;
        self.crew = Crew::Gone;
        let ending = collect(family, host)?;
        if ending != Some(Ending::Exited(0)) {
            family.kill_all()?;
            host::remove_shm_files(plan.job, self.verdict.rounds());
        }
        if host_lost {
            let how = match ending {
                Some(Ending::Signalled(signal)) => format!("was killed by {}", signals::describe(signal)),
                _ => "ended early".to_owned(),
            };
            self.verdict.hear(Report::Failed(Failure::new(1, host::lost(&how))), self.start.elapsed());
        }
        Ok(())
    }

    /// Returns when the job is over, with whether this machine's host process vanished.
    fn supervise(&mut self, crew: Crew, plan: &Plan) -> Result<bool> {
        let mut directory = Directory::default();
        self.crew = crew;
        while !self.leaving {
            self.wait()?;
            while let Crew::Host(link) = &mut self.crew {
                match link.receive() {
                    Received::Frame(Report::Done) => return Ok(false),
                    Received::Frame(report) => self.hear(0, report, &mut directory),
                    Received::Nothing => break,
                    Received::Closed => return Ok(true),
                }
            }
            if let Crew::Helpers(hub) = &mut self.crew {
                let (reports, started, over) = (hub.serve(plan)?, hub.has_started(), hub.is_over());
                reports.into_iter().for_each(|(machine, report)| self.hear(machine, report, &mut directory));
                if !started && self.verdict.is_stopping() {
                    self.verdict.abandon();
                    break;
                }
                if over {
                    break;
                }
            }
            self.take_steps();
        }
        Ok(false)
    }

    fn hear(&mut self, machine: u32, report: Report, directory: &mut Directory) {
        let Report::Question { round, question } = report else {
            return self.verdict.hear(report, self.start.elapsed());
        };
        for (to, news) in directory.hear(machine, round, question) {
            self.crew.give(Some(to), &Order::Answer { round, news });
        }
    }

    fn explain_at_last(&mut self) -> Result<()> {
        self.queue_explanation();
        while self.explanation.is_some() {
            self.wait()?;
            if self.leaving {
                break;
            }
            self.take_steps();
        }
        Ok(())
    }

    /// Sleeps until there is something to do, and takes signals.
    fn wait(&mut self) -> Result<()> {
        let deadline = if self.leaving { Some(Duration::ZERO) } else { self.verdict.next_deadline() };
        let mut limit = deadline.map(|at| at.saturating_sub(self.start.elapsed()));
        let stderr = io::stderr();
        let room = || PollFd::new(&stderr, PollFlags::OUT);
        let mut watched = vec![PollFd::new(&self.signals, PollFlags::IN)];
        watched.extend(self.explanation.as_ref().map(|_| room()));
        match &self.crew {
            Crew::Host(link) => watched.extend(link.watch()),
            Crew::Helpers(hub) => {
                watched.extend(hub.watch());
                limit = limit.into_iter().chain(hub.patience()).min();
            }
            Crew::Gone => {}
        }
        wait_for_any(watched.into_iter(), limit)?;
        let has_room = self.explanation.is_some() && wait_for([room()], Some(Duration::ZERO))? == [true];
        if let Some(line) = self.explanation.take_if(|_| has_room) {
            // There is nowhere left to report a failure to.
            let _ = stderr.lock().write_all(line.as_bytes());
        }
        // Before the report, since ranks that a key press killed did not fail by themselves.
        while let Some(caught) = self.signals.take() {
            self.pass_on(caught);
        }
        Ok(())
    }

    fn pass_on(&mut self, Caught { signal, from_terminal, .. }: Caught) {
        let order = match signal {
            _ if ENDING.contains(&signal) => {
                return self.verdict.interrupted(signal, from_terminal, self.start.elapsed());
            }
            libc::SIGTSTP | libc::SIGCONT => Order::SignalAll { signal, from_terminal },
            _ => Order::SignalRanks { signal },
        };
        self.crew.give(None, &order);
        if signal == libc::SIGTSTP {
            signals::suspend();
        }
    }

    fn take_steps(&mut self) {
        while let Some(step) = self.verdict.next_step(self.start.elapsed()) {
            match step {
                Step::Give(order) => self.crew.give(None, &order),
                Step::Explain => self.queue_explanation(),
                Step::Leave => self.leaving = true,
            }
        }
    }

    fn queue_explanation(&mut self) {
        self.explanation = self.explanation.take().or_else(|| self.verdict.take_explanation());
    }
}
