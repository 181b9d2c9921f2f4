//! Polling less often what has long been quiet.
//!
//! A poll of a network or of sockets may be a system call, which would double the latency of shared memory.

/// After this many polls that bring nothing, only one in [`LAZY_PERIOD`] is made.
const POLLS_UNTIL_LAZY: u32 = 2000;
const LAZY_PERIOD: u32 = 32;

#[derive(Default)]
pub(crate) struct Laziness {
    idle_polls: u32,
    polls_to_skip: u32,
}

impl Laziness {
    /// Counts a turn to poll, and returns whether to let it pass.
    #[inline(always)]
    pub fn skips_poll(&mut self) -> bool {
        self.polls_to_skip.checked_sub(1).map(|left| self.polls_to_skip = left).is_some()
    }

    /// Counts a poll that was made, and returns whether it has been quiet for long.
    pub fn is_idle_after(&mut self, busy: bool) -> bool {
        self.idle_polls = if busy { 0 } else { self.idle_polls.saturating_add(1) };
        self.idle_polls >= POLLS_UNTIL_LAZY
    }

    pub fn skip_some_polls(&mut self) {
        self.polls_to_skip = LAZY_PERIOD;
    }

    pub fn skip_no_poll(&mut self) {
        self.polls_to_skip = 0;
    }

    /// For when something is expected.
    pub fn stay_alert(&mut self) {
        *self = Laziness::default();
    }
}
