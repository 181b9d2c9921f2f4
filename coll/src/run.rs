//! The executor.
//!
//! A process that meets a fault still performs every send and receive, so that nobody waits for it
//! in vain. It passes on empty messages in place of data that it cannot vouch for, which makes
//! those who depend on it fail too.

use weft_datatype::{Buffer, Kernel};

use crate::{Area, Memory, Peer, Schedule, Span, Step};

/// Carries one collective's messages. None of this blocks.
pub trait Link {
    type Request: Copy;

    /// Returns no request if the send is already complete.
    fn send(&mut self, to: Peer, data: Buffer) -> Result<Option<Self::Request>, Fault>;
    fn receive(&mut self, from: Peer, into: Buffer) -> Result<Self::Request, Fault>;
    /// Frees the request if it is complete.
    fn take(&mut self, request: Self::Request) -> Option<Arrival>;
}

/// How long a received message was, before any truncation. It means nothing for a send.
pub struct Arrival {
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{} gave {bytes} bytes where {room} fit; counts and types must agree on all ranks", name(.from))]
    TooLong { from: Option<Peer>, bytes: usize, room: usize },
    #[error(
        "{} gave {bytes} bytes where {room} were due; counts and types must agree on all ranks",
        name(.from)
    )]
    TooShort { from: Option<Peer>, bytes: usize, room: usize },
    #[error("cannot allocate {0} bytes of working memory")]
    NoMemory(usize),
    #[error("{0}")]
    Link(String),
}

fn name(from: &Option<Peer>) -> String {
    match from {
        Some(Peer::Local(rank)) => format!("rank {rank}"),
        Some(Peer::Remote(rank)) => format!("remote rank {rank}"),
        None => "this rank's own send buffer".to_owned(),
    }
}

/// The arguments of a user's operation, which must leave `left op right` in `right`.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    pub left: *const u8,
    pub right: *mut u8,
    pub count: usize,
}

pub enum Progress {
    /// Messages are under way.
    Waiting,
    /// The caller must apply the user's operation before it advances the run again.
    Apply(Operands),
    Done(Result<(), Fault>),
}

struct Pending<Request> {
    request: Request,
    /// For a receive, its sender and its size.
    expected: Option<(Peer, usize)>,
}

/// A collective in progress. Once cleared it serves for another, without allocating again.
pub struct Run<Request> {
    pub schedule: Schedule,
    pub memory: Memory,
    /// Without one, reductions are handed to the caller.
    pub kernel: Option<Kernel>,
    next_step: usize,
    pending: Vec<Pending<Request>>,
    fault: Option<Fault>,
}

impl<Request> Default for Run<Request> {
    fn default() -> Self {
        let (schedule, memory) = Default::default();
        Run { schedule, memory, kernel: None, next_step: 0, pending: Vec::new(), fault: None }
    }
}

impl<Request: Copy> Run<Request> {
    /// Starts from the first step, once the schedule is planned and its areas are bound.
    pub fn start(&mut self) {
        self.next_step = 0;
        self.fault = self.memory.provide_scratch(self.schedule.scratch_bytes()).err();
    }

    pub fn clear(&mut self) {
        self.schedule.clear();
        self.memory.clear();
        self.kernel = None;
    }

    /// Performs steps until one has to wait.
    ///
    /// # Safety
    /// The run is started, and the regions that it reduces hold its `elements`, which are the kernel's.
    pub unsafe fn advance(&mut self, link: &mut impl Link<Request = Request>) -> Progress {
        while let Some(&step) = self.schedule.steps().get(self.next_step) {
            if matches!(step, Step::Wait) && !self.settle(link) {
                return Progress::Waiting;
            }
            self.next_step += 1;
            // SAFETY: the caller vouches for the step's spans.
            match unsafe { self.perform(step, link) } {
                Ok(None) => {}
                Ok(Some(operands)) => return Progress::Apply(operands),
                Err(fault) => _ = self.fault.get_or_insert(fault),
            }
        }
        if self.settle(link) {
            Progress::Done(self.fault.take().map_or(Ok(()), Err))
        } else {
            Progress::Waiting
        }
    }

    /// # Safety
    /// As for [`Run::advance`].
    #[inline]
    unsafe fn perform(
        &mut self,
        step: Step,
        link: &mut impl Link<Request = Request>,
    ) -> Result<Option<Operands>, Fault> {
        let buffer = |span: Span| self.memory.buffer(span);
        match step {
            Step::Wait => {}
            Step::Send { to, data } => {
                let sound = self.fault.is_none() || matches!(data.area, Area::Input(_));
                if let Some(request) = link.send(to, if sound { buffer(data) } else { Buffer::EMPTY })? {
                    self.pending.push(Pending { request, expected: None });
                }
            }
            Step::Receive { from, into } => {
                let request = link.receive(from, buffer(into))?;
                self.pending.push(Pending { request, expected: Some((from, into.bytes)) });
            }
            Step::Copy { data, into } => {
                let (source, target) = (buffer(data), buffer(into));
                target.copy_from(&source, source.len().min(target.len()));
                self.check_length(None, data.bytes, into.bytes)?;
            }
            Step::Reduce { .. } if self.fault.is_some() => {}
            Step::Reduce { left, right } => {
                let operands = self.memory.operands(left, right);
                let Some(kernel) = &self.kernel else { return Ok(Some(operands)) };
                // SAFETY: both spans hold `count` elements of the kernel's type, and do not overlap.
                unsafe { kernel.apply(operands.left, operands.right, operands.count) };
            }
        }
        Ok(None)
    }

    /// Returns whether every send and receive so far is complete.
    fn settle(&mut self, link: &mut impl Link<Request = Request>) -> bool {
        while let Some(&Pending { request, expected }) = self.pending.last() {
            let Some(arrival) = link.take(request) else { return false };
            self.pending.pop();
            if let Some((from, room)) = expected
                && let Err(fault) = self.check_length(Some(from), arrival.bytes, room)
            {
                self.fault.get_or_insert(fault);
            }
        }
        true
    }

    fn check_length(&self, from: Option<Peer>, bytes: usize, room: usize) -> Result<(), Fault> {
        if bytes > room {
            Err(Fault::TooLong { from, bytes, room })
        } else if bytes < room && !self.schedule.accepts_short() {
            Err(Fault::TooShort { from, bytes, room })
        } else {
            Ok(())
        }
    }
}
