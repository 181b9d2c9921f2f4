//! Whoever takes the coordinator's orders for one job.

use std::time::Duration;

use anyhow::Result;
use rustix::event::PollFd;
use weft_pmi::control::Received;

use super::link::{Ending, Failure, Order, Report};
use super::network::Kin;
use super::remote::hub::Hub;
use super::spawning::keeper::Lone;
use super::universe::Launch;
use super::wire::Link;
use super::{host, signals};

pub enum Crew {
    Unstarted(Box<Launch>),
    /// The link is `None` once the process has closed it unexpectedly, and the ending until it is collected.
    Host {
        link: Option<Link>,
        pid: u32,
        ending: Option<Ending>,
    },
    Helpers(Box<Hub>),
    Lone(Lone),
    Gone,
}

impl Crew {
    /// To one machine, or to all.
    pub fn give(&mut self, to: Option<u32>, order: &Order) {
        match self {
            Crew::Host { link, .. } => link.iter_mut().for_each(|link| link.send(order)),
            Crew::Helpers(hub) => hub.give(to, order),
            Crew::Lone(program) => program.obey(order),
            Crew::Unstarted(_) | Crew::Gone => {}
        }
    }

    /// Adds what to wait for, and returns for how long at most.
    pub fn watch<'a>(&'a self, watched: &mut Vec<PollFd<'a>>) -> Option<Duration> {
        match self {
            Crew::Host { link, .. } => watched.extend(link.iter().flat_map(Link::watch)),
            Crew::Helpers(hub) => {
                watched.extend(hub.watch());
                return hub.patience();
            }
            Crew::Lone(program) => {
                watched.extend(program.watch());
                return program.has_reports().then_some(Duration::ZERO);
            }
            Crew::Unstarted(_) | Crew::Gone => {}
        }
        None
    }

    /// Whether no rank can have started.
    pub fn is_preparing(&self) -> bool {
        match self {
            Crew::Unstarted(_) => true,
            Crew::Helpers(hub) => !hub.has_started(),
            _ => false,
        }
    }

    /// The machines that a job which this one spawns must be able to reach.
    pub fn kin(&self) -> Result<Kin> {
        match self {
            Crew::Helpers(hub) => Ok(hub.kin()),
            _ => Kin::this_machine(),
        }
    }

    /// Returns the reports that have come, each with its machine. [`Report::Done`] is for the whole job.
    pub fn serve(&mut self) -> Vec<(u32, Report)> {
        let reports = match self {
            Crew::Host { link, ending, .. } => hear_host(link, *ending),
            Crew::Helpers(hub) => match hub.serve() {
                Ok(mut reports) => {
                    reports.extend(hub.is_over().then_some((0, Report::Done)));
                    return reports;
                }
                Err(error) => vec![Report::Failed(error.into()), Report::Done],
            },
            Crew::Lone(program) => program.serve(),
            Crew::Unstarted(_) | Crew::Gone => Vec::new(),
        };
        reports.into_iter().map(|report| (0, report)).collect()
    }
}

fn hear_host(link: &mut Option<Link>, ending: Option<Ending>) -> Vec<Report> {
    let mut reports = Vec::new();
    while let Some(open) = link {
        match open.receive() {
            Received::Frame(Report::Done) => return reports.into_iter().chain([Report::Done]).collect(),
            Received::Frame(report) => reports.push(report),
            Received::Nothing => return reports,
            Received::Closed => *link = None,
        }
    }
    let how = match ending {
        None => return reports,
        Some(Ending::Signalled(signal)) => format!("was killed by {}", signals::describe(signal)),
        Some(Ending::Exited(_)) => "ended early".to_owned(),
    };
    reports.extend([Report::Failed(Failure::new(1, host::lost(&how))), Report::Done]);
    reports
}
