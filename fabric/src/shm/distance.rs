//! Whether the peer's core is far from ours, which decides how best to hand it bytes.
//!
//! The topology cannot tell: virtual machines hide it, and unbound ranks move. So this times a load
//! that has to be made anyway, of a line that the peer has just written.

use std::time::{Duration, Instant};

/// Between cores that share a cache a line takes about 25 ns, and between chiplets or sockets over 100.
const FAR: Duration = Duration::from_nanos(75);

/// Slow samples count up to this and quick ones down, so that one stray sample changes nothing.
const CERTAIN: u8 = 3;

pub struct Distance(u8);

impl Default for Distance {
    fn default() -> Distance {
        Distance(CERTAIN / 2)
    }
}

impl Distance {
    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.0 > CERTAIN / 2
    }

    /// Runs `load`, and counts its time if it did not return `last`.
    #[inline(never)]
    pub fn sample(&mut self, last: u64, load: impl FnOnce() -> u64) -> u64 {
        // The first reading brings the clock's own data into the cache, and the next two tell its cost.
        let [_, idle, before] = [(); 3].map(|()| Instant::now());
        let value = load();
        if value != last {
            let is_slow = before.elapsed() > FAR + (before - idle);
            self.0 = if is_slow { CERTAIN.min(self.0 + 1) } else { self.0.saturating_sub(1) };
        }
        value
    }
}
