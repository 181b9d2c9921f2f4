//! The progress loop, and what a thread does while nothing comes: spin, then yield, then sleep.

use std::os::fd::RawFd;
use std::thread::yield_now;
use std::time::{Duration, Instant};

use weft_fabric::{GRACE, Sleep};
use weft_os::descriptors::first_readable;
use weft_os::settings;
use weft_pmi::Job;

use crate::{Engine, Guard, Protected, Result};

/// Polls between looks at the clock, and between offers of the core to anybody else who wants it.
pub(crate) const POLLS_PER_REST: u32 = 1024;

const SPIN_TIME: Duration = Duration::from_millis(10);
const CROWDED_SPIN_TIME: Duration = Duration::from_millis(2);

/// Room in a full transport wakes nobody, so a sender that needs some sleeps briefly.
const BLOCKED_SLEEP: Duration = Duration::from_micros(500);

/// Messages wake a sleeper. The limit only makes sure that nothing can sleep for ever.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Waiting {
    /// Whether ranks outnumber cores, so that spinning would hold up the rank that is waited for.
    pub crowded: bool,

    /// How long to stay awake; for ever if `None`.
    spin_time: Option<Duration>,
    /// How often a thread has announced that it will sleep.
    pub announcements: u32,
    sleepers: u32,
    /// Whether one of them watches the networks.
    watching: bool,
    /// Whether something has happened that a sleeping thread may be waiting for.
    stirred: bool,
}

impl Waiting {
    pub fn for_job(job: &Job) -> Result<Waiting> {
        let short_of_cores = || {
            let cores = f64::from(job.host_cores).min(weft_os::cpus::quota_cores().unwrap_or(f64::INFINITY));
            f64::from(job.machine_ranks) > cores
        };
        let choices = [("auto", (None, true)), ("spin", (Some(false), false)), ("yield", (Some(true), true))];
        let (crowded, sleeps) = settings::WAIT.choice(&choices)?;
        let crowded = crowded.unwrap_or_else(short_of_cores);
        let spin_time = sleeps.then_some(if crowded { CROWDED_SPIN_TIME } else { SPIN_TIME });

        Ok(Waiting { crowded, spin_time, ..Waiting::default() })
    }

    #[inline(always)]
    pub fn stir(&mut self) {
        self.stirred = true;
    }
}

impl Protected for Engine {
    fn releasing(&mut self) {
        let stirred = std::mem::take(&mut self.waiting.stirred);
        if self.waiting.sleepers > 0 && (stirred || self.pml.take_new_work()) {
            self.pml.fabric().inspect(|fabric| fabric.wake());
        }
    }
}

/// How long one wait has seen nothing.
#[derive(Default)]
struct Idle {
    polls: u32,
    since: Option<Instant>,
    announced: Option<Announced>,
}

struct Announced {
    sleep: Sleep,
    at: Instant,
    /// Whether the last poll began after the grace period.
    may_sleep: bool,
}

impl Guard<'_> {
    /// Advances everything until `ready` gives a value. The lock is let go of in between.
    #[inline(always)]
    pub fn wait_until<T>(&mut self, mut ready: impl FnMut(&mut Engine) -> Option<T>) -> T {
        let mut idle = Idle::default();
        loop {
            if let Some(value) = ready(self) {
                return value;
            }
            self.wait_a_little(&mut idle);
        }
    }

    /// Advances everything until one of `descriptors` is readable, or for `limit`. It may return early.
    pub fn wait_on(&mut self, descriptors: &[RawFd], limit: Duration) {
        let start = Instant::now();
        while let Some(left) = limit.checked_sub(start.elapsed()) {
            let nap = if self.poll() { Duration::ZERO } else { left.min(BLOCKED_SLEEP) };
            if self.unlocked(|| first_readable(descriptors.iter().copied(), Some(nap))).is_some() {
                return;
            }
        }
    }

    /// For calls that do not wait: advances everything once, and then asks `ready`.
    #[inline(always)]
    pub fn test<T>(&mut self, ready: impl FnOnce(&mut Engine) -> Option<T>) -> Option<T> {
        let moved = self.poll();
        let value = ready(self);
        // The caller is probably in a loop of its own, which must not starve whoever it waits for.
        if value.is_none() && !moved && (self.waiting.crowded || self.is_shared()) {
            self.unlocked(yield_now);
        }
        value
    }

    /// Advances everything once, and returns whether anything moved.
    #[inline(never)]
    pub fn poll(&mut self) -> bool {
        self.pml.fabric().into_iter().for_each(|fabric| fabric.skip_no_poll());
        self.progress()
    }

    #[inline(always)]
    fn progress(&mut self) -> bool {
        let moved = self.pml.progress() | self.advance_collectives();
        self.waiting.stirred |= moved;
        if self.pml.fault().is_some() {
            self.give_up();
        }
        moved
    }

    #[inline(never)]
    fn wait_a_little(&mut self, idle: &mut Idle) {
        if self.progress() {
            *idle = Idle::default();
            if self.is_wanted() {
                self.unlocked(yield_now);
            }
            return;
        }
        idle.polls += 1;
        if idle.polls >= POLLS_PER_REST || self.waiting.crowded || self.is_wanted() {
            self.rest(idle);
        }
    }

    #[cold]
    fn rest(&mut self, idle: &mut Idle) {
        let now = Instant::now();
        let since = *idle.since.get_or_insert(now);
        match &mut idle.announced {
            Some(Announced { sleep, may_sleep: true, .. }) => {
                let limit = if self.pml.is_blocked() { BLOCKED_SLEEP } else { LONGEST_SLEEP };
                let watches = !self.waiting.watching;
                if !self.pml.fabric().is_some_and(|fabric| fabric.prepare_sleep(sleep, watches)) {
                    return self.unlocked(yield_now);
                }
                self.releasing();
                self.waiting.sleepers += 1;
                self.waiting.watching |= watches;
                let woken = self.unlocked(|| sleep.until_woken(limit));
                self.waiting.watching &= !watches;
                self.waiting.sleepers -= 1;
                if woken {
                    *idle = Idle::default();
                }
                return;
            }
            Some(announced) => announced.may_sleep = now - announced.at >= GRACE,
            None if self.waiting.spin_time.is_some_and(|time| now - since >= time) => {
                self.waiting.announcements = self.waiting.announcements.wrapping_add(1);
                let sleep = self.pml.fabric().map(|fabric| fabric.announce_sleep());
                idle.announced = sleep.map(|sleep| Announced { sleep, at: Instant::now(), may_sleep: false });
            }
            None => {}
        }
        idle.polls = 0;
        self.unlocked(yield_now);
    }
}
