//! How a writer wakes a sleeping reader, at the price of one load when it is awake.
//!
//! A writer publishes and then reads the bell; a reader announces sleep and then looks for frames.
//! One of them must see the other, which would take a full fence on every send. Instead the reader
//! goes on polling for [`GRACE`] after it announces, far longer than a store stays buffered.

use std::time::Duration;

use weft_os::sync::Ordering::{Relaxed, Release, SeqCst};
use weft_os::sync::{self, AtomicU32};

pub const GRACE: Duration = Duration::from_micros(200);

/// The low bit of the word. Ringing adds one, which clears it and spoils earlier announcements.
const ASLEEP: u32 = 1;

#[derive(Default)]
#[repr(transparent)]
pub struct Doorbell(AtomicU32);

/// Lets its holder sleep until the next ring, or not at all if that has come already.
#[derive(Clone, Copy)]
pub struct Announcement(u32);

impl Doorbell {
    #[inline(always)]
    pub fn ring(&self) {
        sync::light_fence();
        let state = self.0.load(Relaxed);
        if state & ASLEEP != 0 {
            self.wake(state);
        }
    }

    #[cold]
    fn wake(&self, state: u32) {
        if self.0.compare_exchange(state, state.wrapping_add(1), Release, Relaxed).is_ok() {
            sync::futex_wake(&self.0, u32::MAX);
        }
    }

    pub fn announce(&self) -> Announcement {
        let announcement = Announcement(self.0.fetch_or(ASLEEP, SeqCst) | ASLEEP);
        sync::fence(SeqCst);
        announcement
    }

    /// The caller must have found no frame at least [`GRACE`] after the announcement.
    pub fn sleep(&self, announcement: Announcement, limit: Duration) {
        sync::futex_wait(&self.0, announcement.0, Some(limit));
    }

    pub fn has_rung(&self, since: Announcement) -> bool {
        self.0.load(Relaxed) != since.0
    }
}
