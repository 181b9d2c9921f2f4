//! The innermost copy loops, compiled once for each common length of run.
//!
//! They touch exactly the bytes of the runs: another thread, or another receive, may own the gaps.
//! Callers must see that both sides are valid for those bytes and do not overlap.

use std::ptr;

/// Runs moved in one turn of a loop.
const UNROLL: usize = 8;

/// A place in the user's memory and one in packed data. `PACKING` copies from the first to the second.
#[derive(Clone, Copy)]
pub(super) struct Cursor<const PACKING: bool> {
    pub user: *mut u8,
    pub packed: *mut u8,
}

/// A way to copy runs of one length.
trait Mover: Copy {
    fn size(self) -> usize;

    unsafe fn copy(self, from: *const u8, to: *mut u8);

    /// Copies `UNROLL` runs between `user(i)` and consecutive places at `packed`.
    #[inline(always)]
    unsafe fn batch<const PACKING: bool>(self, user: impl Fn(usize) -> *mut u8, packed: *mut u8) {
        for i in 0..UNROLL {
            // SAFETY: the caller vouches for each run.
            unsafe { Cursor::<PACKING> { user: user(i), packed: packed.add(i * self.size()) }.copy(self) };
        }
    }
}

/// Runs of exactly `N` bytes.
#[derive(Clone, Copy)]
struct Exact<const N: usize>;

impl<const N: usize> Mover for Exact<N> {
    fn size(self) -> usize {
        N
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller vouches for the run.
        unsafe { ptr::copy_nonoverlapping(from, to, N) }
    }
}

/// Runs of 8 bytes. On x86-64 two of them are packed with one store.
#[derive(Clone, Copy)]
struct Word;

impl Mover for Word {
    fn size(self) -> usize {
        8
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller vouches for the run.
        unsafe { Exact::<8>.copy(from, to) }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn batch<const PACKING: bool>(self, user: impl Fn(usize) -> *mut u8, packed: *mut u8) {
        use std::arch::x86_64::{_mm_loadu_si64, _mm_storeu_si128, _mm_unpacklo_epi64};
        // SAFETY: the caller vouches for each run, and every x86-64 has SSE2.
        unsafe {
            if !PACKING {
                return Exact::<8>.batch::<PACKING>(user, packed);
            }
            for i in 0..UNROLL / 2 {
                let pair = _mm_unpacklo_epi64(_mm_loadu_si64(user(2 * i)), _mm_loadu_si64(user(2 * i + 1)));
                _mm_storeu_si128(packed.add(16 * i).cast(), pair);
            }
        }
    }
}

/// Runs of `N` to `2 * N` bytes, moved as a head and a tail that may overlap.
#[derive(Clone, Copy)]
struct Ends<const N: usize>(usize);

impl<const N: usize> Mover for Ends<N> {
    fn size(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller vouches for the run, and both ends lie within it.
        unsafe {
            Exact::<N>.copy(from, to);
            Exact::<N>.copy(from.add(self.0 - N), to.add(self.0 - N));
        }
    }
}

/// Runs that are long enough to repay a call of `memcpy`.
#[derive(Clone, Copy)]
struct Long(usize);

impl Mover for Long {
    fn size(self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller vouches for the run.
        unsafe { ptr::copy_nonoverlapping(from, to, self.0) }
    }
}

/// Calls a method with the best mover for runs of `$size` bytes as its first argument.
macro_rules! with_mover {
    ($size:expr, $at:ident.$method:ident($($argument:expr),*)) => {
        match $size {
            1 => $at.$method(Exact::<1>, $($argument),*),
            2 => $at.$method(Exact::<2>, $($argument),*),
            3 => $at.$method(Exact::<3>, $($argument),*),
            4 => $at.$method(Exact::<4>, $($argument),*),
            8 => $at.$method(Word, $($argument),*),
            12 => $at.$method(Exact::<12>, $($argument),*),
            16 => $at.$method(Exact::<16>, $($argument),*),
            24 => $at.$method(Exact::<24>, $($argument),*),
            32 => $at.$method(Exact::<32>, $($argument),*),
            40 => $at.$method(Exact::<40>, $($argument),*),
            48 => $at.$method(Exact::<48>, $($argument),*),
            64 => $at.$method(Exact::<64>, $($argument),*),
            size @ 5..8 => $at.$method(Ends::<4>(size), $($argument),*),
            size @ 9..16 => $at.$method(Ends::<8>(size), $($argument),*),
            size @ 17..32 => $at.$method(Ends::<16>(size), $($argument),*),
            size @ 33..64 => $at.$method(Ends::<32>(size), $($argument),*),
            size @ 65..=128 => $at.$method(Ends::<64>(size), $($argument),*),
            size => $at.$method(Long(size), $($argument),*),
        }
    };
}

impl<const PACKING: bool> Cursor<PACKING> {
    /// The user's side wraps, as it may start from `MPI_BOTTOM` or pass outside the buffer on its way.
    #[inline(always)]
    pub fn moved(self, user: isize, packed: usize) -> Self {
        Self { user: self.user.wrapping_offset(user), packed: self.packed.wrapping_add(packed) }
    }

    #[inline(always)]
    unsafe fn copy(self, mover: impl Mover) {
        let (from, to) = if PACKING { (self.user, self.packed) } else { (self.packed, self.user) };
        // SAFETY: the caller vouches for the run.
        unsafe { mover.copy(from, to) }
    }

    /// One run. Lists mix lengths, so few classes make for fewer wrong guesses than a case for each.
    #[inline(always)]
    pub unsafe fn run(self, size: usize) {
        // SAFETY: the caller vouches for the run, and each mover suits its length.
        unsafe {
            match size {
                4..8 => self.copy(Ends::<4>(size)),
                8..=16 => self.copy(Ends::<8>(size)),
                17..=32 => self.copy(Ends::<16>(size)),
                1 => self.copy(Exact::<1>),
                _ => self.copy(Long(size)),
            }
        }
    }

    /// `count` runs of `size` bytes, `stride` apart for the user and `pitch` apart when packed.
    pub unsafe fn strided_runs(self, size: usize, count: usize, stride: isize, pitch: usize) {
        // SAFETY: the caller vouches for the runs, and each mover suits their length.
        unsafe { with_mover!(size, self.strided_loop(count, stride, pitch)) }
    }

    /// A run of `size` bytes at each of `offsets`.
    pub unsafe fn scattered_runs(self, size: usize, offsets: &[isize]) {
        // SAFETY: the caller vouches for the runs, and each mover suits their length.
        unsafe { with_mover!(size, self.scattered_loop(offsets)) }
    }

    #[inline(never)]
    unsafe fn strided_loop(mut self, mover: impl Mover, mut count: usize, stride: isize, pitch: usize) {
        let place = |i: usize| stride.wrapping_mul(i as isize);
        if pitch == mover.size() {
            while count >= UNROLL {
                // SAFETY: that many runs are left.
                unsafe { mover.batch::<PACKING>(|i| self.user.wrapping_offset(place(i)), self.packed) };
                (self, count) = (self.moved(place(UNROLL), UNROLL * pitch), count - UNROLL);
            }
        }
        for _ in 0..count {
            // SAFETY: a run is left.
            unsafe { self.copy(mover) };
            self = self.moved(stride, pitch);
        }
    }

    #[inline(never)]
    unsafe fn scattered_loop(mut self, mover: impl Mover, offsets: &[isize]) {
        let (batches, rest) = offsets.as_chunks::<UNROLL>();
        for batch in batches {
            // SAFETY: each offset has a run.
            unsafe { mover.batch::<PACKING>(|i| self.user.wrapping_offset(batch[i]), self.packed) };
            self = self.moved(0, UNROLL * mover.size());
        }
        for (i, &offset) in rest.iter().enumerate() {
            // SAFETY: each offset has a run.
            unsafe { self.moved(offset, i * mover.size()).copy(mover) };
        }
    }
}
