//! Threads that wait at once. The newest polls for all, and the others sleep until their own wait is over.
//!
//! A waiting thread is in the list exactly while it has stepped aside from the lock. Whoever unlocks rouses
//! the last in the list, so the role passes on when the poller leaves, and also when it calls the user.

use std::ptr::NonNull;
use std::sync::Arc;

use weft_os::sync::Ordering::Relaxed;
use weft_os::sync::{self, AtomicU32};

use crate::{Locked, Protected};

// The lock orders everything else, since a thread that is roused takes it next.
const ROUSED: u32 = 0;
const SPINNING: u32 = 1;
const ASLEEP: u32 = 2;

/// Whether a wait is over. It runs on any thread, under the lock, and never again once it has said yes.
pub type Condition<'a, T> = dyn FnMut(&mut T) -> bool + 'a;

/// What threads wait for.
pub trait Awaited: Protected + 'static {
    fn waiters(&mut self) -> &mut Waiters<Self>;

    /// Ends a [`Pause::Sleep`], even one that is about to begin.
    fn interrupt_sleep(&mut self);
}

/// How the poller spends its time away from the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Brief,
    /// Until something comes from outside. It would not notice what other threads do.
    Sleep,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Program,
    /// Polls only while nobody else would.
    Background,
}

/// What a thread finds when it has the lock again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// Another thread saw that the condition held.
    Done,
    StillPolling,
    /// Others have polled meanwhile.
    PollingAgain,
}

/// One thread's place, for the length of one wait.
pub struct Seat {
    state: Arc<AtomicU32>,
    priority: Priority,
}

impl Seat {
    pub fn new(priority: Priority) -> Seat {
        Seat { state: Arc::new(AtomicU32::new(ROUSED)), priority }
    }

    fn sleep(&self, mut spin: impl FnMut() -> bool) {
        while self.state.load(Relaxed) == SPINNING && spin() {}
        if self.state.compare_exchange(SPINNING, ASLEEP, Relaxed, Relaxed).is_ok() {
            while self.state.load(Relaxed) == ASLEEP {
                sync::futex_wait(&self.state, ASLEEP, None);
            }
        }
    }
}

struct Waiter<T> {
    state: Arc<AtomicU32>,
    priority: Priority,
    pause: Pause,
    condition: NonNull<Condition<'static, T>>,
}

// SAFETY: a condition is called only while its thread is held in `step_aside`, and the lock orders the two.
unsafe impl<T> Send for Waiter<T> {}

/// Wakes threads when it is dropped, which should be after unlocking, as they need the lock at once.
#[derive(Default)]
pub struct Wakeups(Vec<Arc<AtomicU32>>);

impl Wakeups {
    fn rouse(&mut self, state: &Arc<AtomicU32>) {
        if state.load(Relaxed) != ROUSED && state.swap(ROUSED, Relaxed) == ASLEEP {
            self.0.push(state.clone());
        }
    }
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.0.iter().for_each(|state| sync::futex_wake(state, 1));
    }
}

pub struct Waiters<T> {
    list: Vec<Waiter<T>>,
    due: Wakeups,
}

impl<T> Default for Waiters<T> {
    fn default() -> Self {
        Waiters { list: Vec::new(), due: Wakeups::default() }
    }
}

impl<T: Awaited> Waiters<T> {
    /// Whether a thread is in a [`Pause::Sleep`].
    pub fn has_sleeping_poller(&self) -> bool {
        self.list.iter().any(|waiter| waiter.pause == Pause::Sleep)
    }

    pub fn has_program_thread(&self) -> bool {
        self.list.last().is_some_and(|waiter| waiter.priority == Priority::Program)
    }

    /// Ends the waits whose conditions hold, and returns whether there were any. Those threads need the lock.
    pub fn serve(awaited: &mut T) -> bool {
        let (mut at, mut any) = (0, false);
        while let Some(mut condition) = awaited.waiters().list.get(at).map(|waiter| waiter.condition) {
            // SAFETY: its thread does not leave `step_aside`, or touch the condition, while it is listed.
            if !unsafe { condition.as_mut() }(awaited) {
                at += 1;
                continue;
            }
            let waiters = awaited.waiters();
            let waiter = waiters.list.remove(at);
            waiters.due.rouse(&waiter.state);
            if waiter.pause == Pause::Sleep {
                awaited.interrupt_sleep();
            }
            any = true;
        }
        any
    }

    /// For each unlocking: sees to it that somebody polls, and that no sleeper misses what the holder did.
    pub fn hand_over(awaited: &mut T) -> Wakeups {
        if awaited.waiters().list.last().is_some_and(|poller| poller.pause == Pause::Sleep) {
            Waiters::serve(awaited);
        }
        let Waiters { list, due } = awaited.waiters();
        if let Some(poller) = list.last() {
            due.rouse(&poller.state);
        }
        std::mem::take(due)
    }
}

impl<T: Awaited> Locked<'_, T> {
    /// Lets the poller spend a pause, which is `away`, unlocked. If another thread has the role by then, this
    /// one sleeps, after spinning for as long as `spin` says.
    pub fn step_aside(
        &mut self,
        seat: &Seat,
        condition: &mut Condition<T>,
        (pause, away): (Pause, impl FnOnce()),
        mut spin: impl FnMut() -> bool,
    ) -> Turn {
        // SAFETY: only the lifetime changes, and the entry leaves the list before this returns.
        let condition = unsafe {
            std::mem::transmute::<NonNull<Condition<T>>, NonNull<Condition<'static, T>>>(condition.into())
        };
        let list = &mut self.waiters().list;
        let place = if seat.priority == Priority::Program { list.len() } else { 0 };
        list.insert(place, Waiter { state: seat.state.clone(), priority: seat.priority, pause, condition });
        self.unlocked(away);
        let mut turn = Turn::StillPolling;
        loop {
            let list = &mut self.waiters().list;
            let Some(at) = list.iter().rposition(|waiter| Arc::ptr_eq(&waiter.state, &seat.state)) else {
                return Turn::Done;
            };
            if at + 1 == list.len() {
                list.pop();
                return turn;
            }
            (list[at].pause, turn) = (Pause::Brief, Turn::PollingAgain);
            seat.state.store(SPINNING, Relaxed);
            self.unlocked(|| seat.sleep(&mut spin));
        }
    }
}
