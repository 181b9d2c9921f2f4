//! A lock that is free for the first thread to take it, until a second one comes.
//!
//! The first thread owns the bias, and enters with plain stores. Another thread revokes the bias
//! for good: it announces that, forces a fence on the owner with `membarrier`, and waits for the
//! owner to leave. From then on everybody takes the mutex.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use weft_os::sync::Ordering::{Acquire, Relaxed, Release};
use weft_os::sync::{self, AtomicBool, AtomicU32, AtomicUsize};

const UNCLAIMED: usize = 0;
const REVOKED: usize = 1;

const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;
const LOCKED_WITH_SLEEPERS: u32 = 2;

const SPINS_BEFORE_SLEEP: u32 = if cfg!(loom) { 0 } else { 200 };

/// What a [`Lock`] holds. It is made when first locked.
pub trait Protected: Default + Send {
    /// Called before each unlocking, once several threads use the lock. The result is dropped after it.
    fn releasing(&mut self) -> impl Sized + use<Self>;
}

pub struct Lock<T> {
    /// The token of the thread that has the bias.
    owner: AtomicUsize,
    owner_inside: AtomicBool,
    mutex: AtomicU32,
    /// Threads that wait for the mutex.
    contenders: AtomicU32,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: only the holder of the one `Guard` reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

macro_rules! unclaimed {
    () => {
        Lock {
            owner: AtomicUsize::new(UNCLAIMED),
            owner_inside: AtomicBool::new(false),
            mutex: AtomicU32::new(UNLOCKED),
            contenders: AtomicU32::new(0),
            value: UnsafeCell::new(None),
        }
    };
}

impl<T: Protected> Default for Lock<T> {
    fn default() -> Self {
        unclaimed!()
    }
}

impl<T: Protected> Lock<T> {
    #[cfg(not(loom))]
    pub const fn new() -> Self {
        unclaimed!()
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_, T> {
        Locked { lock: self, biased: self.acquire(), on_one_thread: PhantomData }
    }

    /// Fails unless this thread has the bias.
    #[inline(always)]
    pub fn lock_by_bias(&self) -> Option<Locked<'_, T>> {
        self.enter_by_bias().then(|| Locked { lock: self, biased: true, on_one_thread: PhantomData })
    }

    /// For the child of a fork: frees the mutex of threads that are gone, and lets `mend` forget them.
    ///
    /// # Safety
    /// The process must have no other thread.
    pub(crate) unsafe fn break_open(&self, mend: impl FnOnce(&mut T)) {
        self.contenders.store(0, Relaxed);
        self.mutex.store(UNLOCKED, Relaxed);
        // SAFETY: nobody else runs.
        unsafe { &mut *self.value.get() }.as_mut().map(mend);
    }

    /// Waits, for `limit` at most, until whoever holds the mutex now has left it.
    pub(crate) fn await_release(&self, limit: Duration) {
        let start = Instant::now();
        while self.mutex.load(sync::Ordering::SeqCst) != UNLOCKED && start.elapsed() < limit {
            sync::yield_now();
        }
    }

    /// Returns whether it entered by the bias.
    #[inline(always)]
    fn acquire(&self) -> bool {
        self.enter_by_bias() || self.acquire_without_bias(sync::thread_token())
    }

    #[inline(always)]
    fn enter_by_bias(&self) -> bool {
        let me = sync::thread_token();
        if self.owner.load(Relaxed) != me {
            return false;
        }
        self.owner_inside.store(true, Relaxed);
        sync::light_fence();
        let entered = self.owner.load(Relaxed) == me;
        if !entered {
            self.owner_inside.store(false, Release);
        }
        entered
    }

    #[cold]
    #[inline(never)]
    fn acquire_without_bias(&self, me: usize) -> bool {
        self.lock_mutex();
        match self.owner.load(Relaxed) {
            REVOKED => false,
            UNCLAIMED => self.claim(me),
            _ => {
                self.revoke();
                false
            }
        }
    }

    fn claim(&self, me: usize) -> bool {
        // SAFETY: we hold the mutex, and nobody has the bias.
        unsafe { *self.value.get() = Some(T::default()) };
        let biased = sync::heavy_fence_exists();
        self.owner.store(if biased { me } else { REVOKED }, Relaxed);
        if biased {
            self.owner_inside.store(true, Relaxed);
            self.unlock_mutex();
        }
        biased
    }

    fn revoke(&self) {
        self.owner.store(REVOKED, Relaxed);
        if !sync::heavy_fence() {
            // A seccomp filter came after the bias. No store stays buffered for this long.
            sync::fence(sync::Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(20));
        }
        while self.owner_inside.load(Acquire) {
            sync::yield_now();
        }
    }

    fn lock_mutex(&self) {
        let try_lock = || self.mutex.compare_exchange(UNLOCKED, LOCKED, Acquire, Relaxed).is_ok();
        if try_lock() {
            return;
        }
        self.contenders.fetch_add(1, Relaxed);
        let taken = (0..SPINS_BEFORE_SLEEP).any(|_| {
            sync::spin_loop();
            self.mutex.load(Relaxed) == UNLOCKED && try_lock()
        });
        while !taken && self.mutex.swap(LOCKED_WITH_SLEEPERS, Acquire) != UNLOCKED {
            sync::futex_wait(&self.mutex, LOCKED_WITH_SLEEPERS, None);
        }
        self.contenders.fetch_sub(1, Relaxed);
    }

    fn unlock_mutex(&self) {
        if self.mutex.swap(UNLOCKED, Release) == LOCKED_WITH_SLEEPERS {
            sync::futex_wake(&self.mutex, 1);
        }
    }
}

pub struct Locked<'a, T: Protected> {
    lock: &'a Lock<T>,
    biased: bool,
    on_one_thread: PhantomData<*mut T>,
}

impl<T: Protected> Locked<'_, T> {
    /// Runs `work`, which may take the lock itself, without holding it.
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        /// Locks again even if `work` unwinds, as the guard will then unlock.
        struct Relock<'g, 'a, T: Protected>(&'g mut Locked<'a, T>);

        impl<T: Protected> Drop for Relock<'_, '_, T> {
            fn drop(&mut self) {
                self.0.biased = self.0.lock.acquire();
            }
        }

        self.release();
        let _relock = Relock(self);
        work()
    }

    /// Whether the bias is gone, as it is once a second thread has taken the lock.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        !self.biased
    }

    /// Whether another thread waits for the lock. Whoever holds it for long must keep asking.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        if self.biased {
            self.lock.owner.load(Relaxed) == REVOKED
        } else {
            self.lock.contenders.load(Relaxed) != 0
        }
    }

    #[inline(always)]
    fn release(&mut self) {
        /// Takes no reference to the guard, which can then stay in registers.
        #[cold]
        #[inline(never)]
        fn release_mutex<T: Protected>(lock: &Lock<T>) {
            // SAFETY: we still hold the mutex.
            let afterwards = unsafe { &mut *lock.value.get() }.as_mut().map(T::releasing);
            lock.unlock_mutex();
            drop(afterwards);
        }

        if self.biased { self.lock.owner_inside.store(false, Release) } else { release_mutex(self.lock) }
    }
}

impl<T: Protected> Drop for Locked<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

impl<T: Protected> Deref for Locked<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: we hold the lock, and its first holder made the value.
        unsafe { (*self.lock.value.get()).as_ref().unwrap_unchecked() }
    }
}

impl<T: Protected> DerefMut for Locked<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { (*self.lock.value.get()).as_mut().unwrap_unchecked() }
    }
}
