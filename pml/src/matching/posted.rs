//! Receives that wait for a message. A wildcard is just another envelope to queue under, so a
//! message looks in at most four queues, and takes the receive that was posted first.

use super::queues::Queues;
use super::{EXACT, PATTERNS, pattern_of, widened};
use crate::{Envelope, Key};

pub struct Posted<Kind> {
    queues: Queues<Kind>,
    wildcards: usize,
    /// By key index: when each receive was posted.
    posted_at: Vec<u64>,
    clock: u64,
}

impl<Kind> Default for Posted<Kind> {
    fn default() -> Self {
        Posted { queues: Queues::default(), wildcards: 0, posted_at: Vec::new(), clock: 0 }
    }
}

impl<Kind> Posted<Kind> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    #[inline(always)]
    pub fn post(&mut self, wanted: Envelope, receive: Key<Kind>) {
        if receive.index() >= self.posted_at.len() {
            self.posted_at.resize(receive.index() + 1, 0);
        }
        self.clock += 1;
        self.posted_at[receive.index()] = self.clock;
        self.wildcards += usize::from(pattern_of(wanted) != EXACT);
        self.queues.push(wanted, receive);
    }

    /// Removes the first receive that takes `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope) -> Option<Key<Kind>> {
        if self.wildcards == 0 { self.queues.pop(message) } else { self.take_among_wildcards(message) }
    }

    #[inline(never)]
    fn take_among_wildcards(&mut self, message: Envelope) -> Option<Key<Kind>> {
        let fronts = (0..PATTERNS).filter_map(|pattern| self.queues.front(widened(message, pattern)));
        let first = fronts.min_by_key(|receive| self.posted_at[receive.index()])?;
        self.withdraw(first);
        Some(first)
    }

    /// `receive` must be posted.
    pub fn withdraw(&mut self, receive: Key<Kind>) {
        self.wildcards -= usize::from(pattern_of(self.queues.remove(receive)) != EXACT);
    }
}
