//! A helper's part in the survey of the network. The probe has a thread, so that heartbeats go on.

use std::io::{self, PipeReader};
use std::mem;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::event::{PollFd, PollFlags};

use crate::launch::link::{Failure, Report};
use crate::launch::network::{Offer, Ring, Survey};
use crate::launch::wait_for;

#[derive(Default)]
pub enum Scout {
    Open(Survey),
    /// The pipe closes when the thread ends.
    Probing(PipeReader, JoinHandle<Result<Ring>>),
    Watching(Ring),
    #[default]
    Failed,
}

impl Scout {
    pub fn probe(&mut self, next: Offer, silence: Duration) -> io::Result<()> {
        if let Scout::Open(survey) = mem::take(self) {
            let (ended, running) = io::pipe()?;
            let thread = thread::Builder::new().spawn(move || {
                let _running = running;
                survey.probe(&next, silence)
            })?;
            *self = Scout::Probing(ended, thread);
        }
        Ok(())
    }

    pub fn watch(&self) -> Option<PollFd<'_>> {
        match self {
            Scout::Probing(ended, _) => Some(PollFd::new(ended, PollFlags::IN)),
            Scout::Watching(ring) => Some(PollFd::from_borrowed_fd(ring.watch(), PollFlags::IN)),
            Scout::Open(_) | Scout::Failed => None,
        }
    }

    pub fn take_report(&mut self) -> Option<Report> {
        wait_for([self.watch()?], Some(Duration::ZERO)).ok().filter(|&[ready]| ready)?;
        match mem::take(self) {
            Scout::Probing(_, thread) => {
                match thread.join().unwrap_or_else(|_| Err(anyhow!("the probe failed"))) {
                    Ok(ring) => {
                        let addresses = ring.reached();
                        *self = Scout::Watching(ring);
                        Some(Report::Reached(addresses))
                    }
                    Err(error) => Some(Report::Failed(error.into())),
                }
            }
            Scout::Watching(ring) => ring.broken().map(|cause| Report::Failed(Failure::new(1, cause))),
            Scout::Open(_) | Scout::Failed => None,
        }
    }
}
