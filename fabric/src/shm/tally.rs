//! A counter from which both ends of a large message claim its pieces.

use std::ops::Range;

use weft_os::sync::AtomicU64;
use weft_os::sync::Ordering::Relaxed;

const UNIT_BYTES: usize = 4096;
const UNIT_BITS: u32 = 36;

/// The units claimed so far, under a generation that tells a latecomer that its message is done.
#[derive(Default)]
#[repr(transparent)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Starts the count for another message, and returns its generation, which is never 0.
    pub fn restart(&self) -> u32 {
        let last = self.0.load(Relaxed) >> UNIT_BITS;
        let generation = last % (u64::MAX >> UNIT_BITS) + 1;
        self.0.store(generation << UNIT_BITS, Relaxed);
        generation as u32
    }

    /// The next `wanted` bytes or so of a message of `total` bytes, unless all are claimed.
    pub fn claim(&self, generation: u32, wanted: usize, total: usize) -> Option<Range<usize>> {
        let units = wanted.div_ceil(UNIT_BYTES);
        let start_of = |state: u64| (state & ((1 << UNIT_BITS) - 1)) as usize * UNIT_BYTES;
        let advance = |state: u64| {
            (state >> UNIT_BITS == u64::from(generation) && start_of(state) < total)
                .then_some(state + units as u64)
        };
        let start = start_of(self.0.fetch_update(Relaxed, Relaxed, advance).ok()?);
        Some(start..total.min(start + units * UNIT_BYTES))
    }
}

/// Names one use of one of the receiver's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    pub(super) counter: u32,
    pub(super) generation: u32,
}

impl Tally {
    /// Never 0.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.counter)
    }

    pub fn from_bits(bits: u64) -> Option<Tally> {
        (bits != 0).then_some(Tally { counter: bits as u32, generation: (bits >> 32) as u32 })
    }
}
