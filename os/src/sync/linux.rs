//! The primitives as the machine provides them.

use std::arch::asm;
use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use rustix::thread::{MembarrierCommand, MembarrierQuery, futex, membarrier, membarrier_query};

pub use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
pub use std::thread::yield_now;

/// Plain bytes whose ownership passes between processes by way of an atomic flag.
#[repr(transparent)]
pub struct SharedBytes<const N: usize>(UnsafeCell<[u8; N]>);

// SAFETY: every access is unsafe, and its caller vouches for the ownership.
unsafe impl<const N: usize> Sync for SharedBytes<N> {}

impl<const N: usize> Default for SharedBytes<N> {
    fn default() -> Self {
        SharedBytes(UnsafeCell::new([0; N]))
    }
}

impl<const N: usize> SharedBytes<N> {
    /// # Safety
    /// Nobody may write to `range` while the result lives.
    #[inline(always)]
    pub unsafe fn read(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= N);
        // SAFETY: the range is in bounds, and the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.address(range.start), range.len()) }
    }

    /// # Safety
    /// Nobody else may touch `range` while the result lives.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn write(&self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= N);
        // SAFETY: the range is in bounds, and the caller rules out other users.
        unsafe { std::slice::from_raw_parts_mut(self.address(range.start), range.len()) }
    }

    #[inline(always)]
    pub fn address(&self, offset: usize) -> *mut u8 {
        self.0.get().cast::<u8>().wrapping_add(offset)
    }
}

/// Sleeps while `word` holds `expected`, for `limit` at most. It may return early.
pub fn futex_wait(word: &AtomicU32, expected: u32, limit: Option<Duration>) {
    let limit = limit.and_then(|limit| futex::Timespec::try_from(limit).ok());
    let _ = futex::wait(word, futex::Flags::empty(), expected, limit.as_ref());
}

pub fn futex_wake(word: &AtomicU32, sleepers: u32) {
    let _ = futex::wake(word, futex::Flags::empty(), sleepers.min(i32::MAX as u32));
}

/// The free half of an asymmetric fence: with a [`heavy_fence`] elsewhere, both act as full fences.
#[inline(always)]
pub fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

pub fn heavy_fence_exists() -> bool {
    membarrier_query().contains(MembarrierQuery::PRIVATE_EXPEDITED)
}

/// The costly half of an asymmetric fence, between this process's threads. False if it is refused.
#[must_use]
pub fn heavy_fence() -> bool {
    membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
        && membarrier(MembarrierCommand::PrivateExpedited).is_ok()
}

/// A number above 1 that no other living thread has. It is the thread pointer, because
/// `thread_local!` costs a call in a shared library.
#[inline(always)]
pub fn thread_token() -> usize {
    let token;
    // SAFETY: the platform's ABI keeps the thread pointer here, and reading it has no effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) token, options(nostack, preserves_flags, readonly, pure));
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) token, options(nostack, preserves_flags, nomem, pure));
    }
    token
}

/// Asks for a cache line that is about to be written.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch never faults and changes no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// Asks for a cache line that is about to be read.
#[inline(always)]
pub fn prefetch_for_read(address: *const u8) {
    // SAFETY: a prefetch never faults and changes no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}
