//! How a writer wakes a sleeping reader, at the price of one load when it is awake.
//!
//! A writer publishes and then reads the bell; a reader announces sleep and then looks for frames.
//! One of them must see the other, which would take a full fence on every send. Instead the reader
//! goes on polling for [`GRACE`] after it announces, far longer than a store stays buffered.

use std::time::Duration;

use weft_os::net::Knocker;
use weft_os::sync::Ordering::{AcqRel, Relaxed, SeqCst};
use weft_os::sync::{self, AtomicU32, AtomicU64};

pub const GRACE: Duration = Duration::from_micros(200);

/// The low bit of the word. Ringing adds one, which clears it and spoils earlier announcements.
const ASLEEP: u32 = 1;

#[derive(Default)]
#[repr(C)]
pub struct Doorbell {
    state: AtomicU32,
    /// The name of a socket that the owner sleeps on instead, or 0.
    knocker: AtomicU64,
}

/// Lets its holder sleep until the next ring, or not at all if that has come already.
#[derive(Clone, Copy)]
pub struct Announcement(u32);

impl Doorbell {
    #[inline(always)]
    pub fn ring(&self) {
        sync::light_fence();
        let state = self.state.load(Relaxed);
        if state & ASLEEP != 0 {
            self.wake(state);
        }
    }

    #[cold]
    fn wake(&self, state: u32) {
        if self.state.compare_exchange(state, state.wrapping_add(1), AcqRel, Relaxed).is_ok() {
            sync::futex_wake(&self.state, u32::MAX);
            if let name @ 1.. = self.knocker.load(Relaxed) {
                Knocker::knock(name);
            }
        }
    }

    pub fn also_knock(&self, knocker: u64) {
        self.knocker.store(knocker, Relaxed);
    }

    pub fn announce(&self) -> Announcement {
        let announcement = Announcement(self.state.fetch_or(ASLEEP, SeqCst) | ASLEEP);
        sync::fence(SeqCst);
        announcement
    }

    /// The caller must have found no frame at least [`GRACE`] after the announcement.
    pub fn sleep(&self, announcement: Announcement, limit: Duration) {
        sync::futex_wait(&self.state, announcement.0, Some(limit));
    }

    pub fn has_rung(&self, since: Announcement) -> bool {
        self.state.load(Relaxed) != since.0
    }
}
