//! The primitives as loom models them.

use std::ops::Range;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};

pub use loom::hint::spin_loop;
pub use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
pub use loom::thread::yield_now;

const LINE_BYTES: usize = 64;

/// Bytes with a witness for each cache line, through which loom sees unordered accesses.
pub struct SharedBytes<const N: usize> {
    bytes: Box<std::cell::UnsafeCell<[u8; N]>>,
    witnesses: Vec<UnsafeCell<()>>,
}

// SAFETY: loom checks every access.
unsafe impl<const N: usize> Sync for SharedBytes<N> {}

impl<const N: usize> Default for SharedBytes<N> {
    fn default() -> Self {
        let witnesses = (0..N.div_ceil(LINE_BYTES)).map(|_| UnsafeCell::new(())).collect();
        SharedBytes { bytes: Box::new([0; N].into()), witnesses }
    }
}

impl<const N: usize> SharedBytes<N> {
    fn witnesses(&self, range: &Range<usize>) -> &[UnsafeCell<()>] {
        &self.witnesses[range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES)]
    }

    /// # Safety
    /// Nobody may write to `range` while the result lives.
    pub unsafe fn read(&self, range: Range<usize>) -> &[u8] {
        self.witnesses(&range).iter().for_each(|witness| witness.with(|_| ()));
        // SAFETY: loom runs one thread at a time.
        unsafe { &(&*self.bytes.get())[range] }
    }

    /// # Safety
    /// Nobody else may touch `range` while the result lives.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn write(&self, range: Range<usize>) -> &mut [u8] {
        self.witnesses(&range).iter().for_each(|witness| witness.with_mut(|_| ()));
        // SAFETY: loom runs one thread at a time.
        unsafe { &mut (&mut *self.bytes.get())[range] }
    }

    pub fn address(&self, offset: usize) -> *mut u8 {
        self.bytes.get().cast::<u8>().wrapping_add(offset)
    }
}

loom::lazy_static! {
    static ref FUTEX: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

/// The limit is ignored, so that a lost wake-up shows as a deadlock.
pub fn futex_wait(word: &AtomicU32, expected: u32, _limit: Option<Duration>) {
    let queue = FUTEX.0.lock().unwrap();
    if word.load(Ordering::Relaxed) == expected {
        drop(FUTEX.1.wait(queue));
    }
}

pub fn futex_wake(_word: &AtomicU32, _sleepers: u32) {
    drop(FUTEX.0.lock());
    FUTEX.1.notify_all();
}

pub fn light_fence() {
    fence(Ordering::SeqCst);
}

pub fn heavy_fence_exists() -> bool {
    true
}

#[must_use]
pub fn heavy_fence() -> bool {
    fence(Ordering::SeqCst);
    true
}

pub fn thread_token() -> usize {
    loom::thread_local!(static TOKEN: Box<u8> = Box::new(0));
    TOKEN.with(|token| &raw const **token as usize)
}

pub fn prefetch_for_write(_: *const u8) {}

pub fn prefetch_for_read(_: *const u8) {}
