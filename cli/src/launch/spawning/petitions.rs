//! The spawns for which a machine's ranks are waiting, each known to the coordinator by a ticket.

use std::collections::HashMap;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags};
use weft_pmi::{SpawnLine, SpawnNews};

use crate::launch::link::Report;

#[derive(Default)]
pub struct Petitions {
    lines: HashMap<u64, SpawnLine>,
    last_ticket: u64,
}

impl Petitions {
    /// A line that cannot be used is closed, which its rank takes for a failure.
    pub fn open(&mut self, socket: Option<OwnedFd>) -> Option<Report> {
        let (line, order) = SpawnLine::accept(socket?)?;
        self.last_ticket += 1;
        self.lines.insert(self.last_ticket, line);
        Some(Report::Spawn { ticket: self.last_ticket, order })
    }

    pub fn watch(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.lines.values().map(|line| PollFd::new(line, PollFlags::IN))
    }

    pub fn tell(&self, ticket: u64, news: SpawnNews) -> Option<Report> {
        let is_start = matches!(news, SpawnNews::Started { .. });
        self.lines.get(&ticket)?.tell(news);
        is_start.then_some(Report::Expecting { ticket })
    }

    /// Reports those that are no longer waited for.
    pub fn serve(&mut self) -> Vec<Report> {
        let mut reports = Vec::new();
        self.lines.retain(|&ticket, line| {
            let outcome = line.outcome();
            reports.extend(outcome.map(|heard_failure| Report::Settled { ticket, heard_failure }));
            outcome.is_none()
        });
        reports
    }
}
