//! The poller's hand-over and the sleepers' wake-up under loom, where a lost wake-up is a deadlock.
#![cfg(loom)]

use std::sync::Arc;

use loom::cell::Cell;
use loom::sync::{Condvar, Mutex};
use loom::thread;
use weft_engine::waiters::{Awaited, Pause, Priority, Seat, Turn, Waiters};
use weft_engine::{Lock, Protected};

/// Stands for the transports: messages, one bit each, and a bell for the one thread that may sleep on them.
#[derive(Default)]
struct Outside {
    arrived_and_rings: Mutex<(u32, u32)>,
    bell: Condvar,
}

impl Outside {
    fn ring(&self, message: u32) {
        let mut state = self.arrived_and_rings.lock().unwrap();
        *state = (state.0 | message, state.1 + 1);
        self.bell.notify_all();
    }

    fn sleep(&self, rings: u32) {
        let mut state = self.arrived_and_rings.lock().unwrap();
        while state.1 == rings {
            state = self.bell.wait(state).unwrap();
        }
    }
}

#[derive(Default)]
struct Process {
    outside: Arc<Outside>,
    complete: u32,
    waiters: Waiters<Process>,
}

impl Protected for Process {
    fn releasing(&mut self) -> impl Sized + use<> {
        Waiters::hand_over(self)
    }
}

impl Awaited for Process {
    fn waiters(&mut self) -> &mut Waiters<Process> {
        &mut self.waiters
    }

    fn interrupt_sleep(&mut self) {
        self.outside.ring(0);
    }
}

/// The engine's loop with no spinning at all.
fn wait_for(lock: &Lock<Process>, message: u32, priority: Priority) {
    let (mut process, seat) = (lock.lock(), Seat::new(priority));
    // Loom fails the test if another thread's use of this is not ordered with the owner's.
    let has_held = Cell::new(false);
    let condition = &mut |process: &mut Process| {
        assert!(!has_held.replace(process.complete & message != 0));
        has_held.get()
    };
    loop {
        if process.waiters.has_sleeping_poller() {
            process.interrupt_sleep();
        }
        let outside = process.outside.clone();
        let (arrived, rings) = *outside.arrived_and_rings.lock().unwrap();
        process.complete |= arrived;
        Waiters::<Process>::serve(&mut process);
        if condition(&mut process)
            || process.step_aside(&seat, condition, (Pause::Sleep, || outside.sleep(rings)), || false)
                == Turn::Done
        {
            return assert!(has_held.get());
        }
    }
}

type Script = fn(&Lock<Process>, &Outside);

fn check(preemptions: usize, scripts: &'static [Script]) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let lock = Arc::new(Lock::<Process>::default());
        let outside = lock.lock().outside.clone();
        let spawn = |&script: &Script| {
            let (lock, outside) = (lock.clone(), outside.clone());
            thread::spawn(move || script(&lock, &outside))
        };
        let others: Vec<_> = scripts[1..].iter().map(spawn).collect();
        scripts[0](&lock, &outside);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

/// The second message is the answer to the first, so it comes only once that thread has left.
#[test]
fn a_poller_that_leaves_hands_on_its_role() {
    check(
        2,
        &[
            |_, outside| outside.ring(1),
            |lock, outside| {
                wait_for(lock, 1, Priority::Program);
                outside.ring(2);
            },
            |lock, _| wait_for(lock, 2, Priority::Program),
        ],
    );
}

/// As a generalized request or a cancel does. The first waiter begins with the bias.
#[test]
fn a_thread_that_does_not_poll_ends_the_waits_of_others() {
    check(
        2,
        &[
            |lock, _| {
                wait_for(lock, 1, Priority::Program);
                lock.lock().complete |= 2;
            },
            |lock, _| wait_for(lock, 2, Priority::Program),
            |lock, _| lock.lock().complete |= 1,
        ],
    );
}

#[test]
fn a_background_thread_polls_once_the_program_has_left() {
    check(
        2,
        &[
            |lock, outside| {
                wait_for(lock, 1, Priority::Program);
                outside.ring(2);
            },
            |lock, _| wait_for(lock, 2, Priority::Background),
            |_, outside| outside.ring(1),
        ],
    );
}
