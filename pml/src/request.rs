//! A send or receive, from its start until its owner takes the result.

use weft_datatype::Buffer;
use weft_fabric::PeerId;

use crate::{Envelope, Key, Pml, State};

pub type RequestKey = Key<Request>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// A send of which nothing has left.
    Queued,
    /// A send whose `More` frames wait for room.
    Continuing,
    /// A send that waits for the receiver's word.
    Announced,
    /// A receive that waits for a match.
    Posted,
    /// A receive that waits for its bytes.
    Matched,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Receive,
    /// A send that hears nothing from its receiver.
    Send,
    /// A send that finishes only once it is matched.
    AnsweredSend,
    /// Such a send whose bytes stay here until then, perhaps for the receiver to read by RDMA.
    Offer {
        is_exposed: bool,
    },
}

pub struct Request {
    pub(crate) buffer: Buffer,
    /// For a matched receive, the message's.
    pub(crate) envelope: Envelope,
    /// The length of the matched message, which may exceed the buffer's. For a send, what was accepted.
    pub(crate) message_bytes: usize,
    /// What this side has sent, or what has arrived.
    pub(crate) moved_bytes: usize,
    pub(crate) peer: PeerId,
    /// The frame that began a send.
    pub(crate) number: u32,
    pub(crate) cookie: u32,
    pub(crate) role: Role,
    pub(crate) stage: Stage,
    pub(crate) cancel: Cancel,
    /// Nobody will take the result.
    pub(crate) abandoned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cancel {
    No,
    Asked,
    /// The message was dropped unmatched, so a cancel will succeed.
    Assured,
    Granted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub source: i32,
    pub tag: i32,
    /// The bytes that a receive stored. It means nothing for a send.
    pub bytes: usize,
    /// The message's length, if the receive had no room for all of it.
    pub truncated_from: Option<usize>,
    pub cancelled: bool,
    pub cookie: u32,
}

impl Request {
    #[inline(always)]
    pub(crate) fn new(role: Role, stage: Stage, envelope: Envelope, buffer: Buffer, cookie: u32) -> Request {
        let (peer, cancel) = (PeerId::default(), Cancel::No);
        let (message_bytes, moved_bytes, number, abandoned) = (0, 0, 0, false);
        Request {
            buffer,
            envelope,
            message_bytes,
            moved_bytes,
            peer,
            number,
            cookie,
            role,
            stage,
            cancel,
            abandoned,
        }
    }

    #[inline(always)]
    pub(crate) fn is_complete(&self) -> bool {
        self.stage == Stage::Finished && self.cancel != Cancel::Asked
    }

    /// How much of the matched message fits.
    #[inline(always)]
    pub(crate) fn accepted_bytes(&self) -> usize {
        self.message_bytes.min(self.buffer.len())
    }

    #[inline(always)]
    fn completion(&self) -> Completion {
        Completion {
            source: self.envelope.source,
            tag: self.envelope.tag,
            bytes: self.accepted_bytes(),
            truncated_from: (self.message_bytes > self.buffer.len()).then_some(self.message_bytes),
            cancelled: self.cancel == Cancel::Granted,
            cookie: self.cookie,
        }
    }
}

impl State {
    #[inline(always)]
    pub(crate) fn finish(&mut self, key: RequestKey) {
        let request = &mut self.requests[key];
        request.stage = Stage::Finished;
        if request.abandoned && request.is_complete() {
            self.discard(key);
        }
    }

    #[cold]
    fn discard(&mut self, key: RequestKey) {
        self.requests.discard(key);
    }
}

impl Pml {
    /// Whether the request is complete, or `None` if there is no such request.
    #[inline(always)]
    pub fn is_complete(&self, key: RequestKey) -> Option<bool> {
        self.state.requests.get(key).filter(|request| !request.abandoned).map(Request::is_complete)
    }

    /// The result of a complete request, which stays.
    #[inline(always)]
    pub fn peek(&self, key: RequestKey) -> Option<Completion> {
        self.state.requests.get(key).filter(|request| request.is_complete()).map(Request::completion)
    }

    /// The result of a complete request, which is freed.
    #[inline(always)]
    pub fn take(&mut self, key: RequestKey) -> Option<Completion> {
        let completion = self.peek(key)?;
        self.state.requests.discard(key);
        Some(completion)
    }

    /// Lets a request run to its end and then vanish. Returns its cookie.
    pub fn abandon(&mut self, key: RequestKey) -> Option<u32> {
        let request = self.state.requests.get_mut(key)?;
        request.abandoned = true;
        let cookie = request.cookie;
        self.take(key);
        Some(cookie)
    }
}
