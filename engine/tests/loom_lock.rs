//! The hand-over of the biased lock under loom.
#![cfg(loom)]

use loom::cell::Cell;
use loom::sync::Arc;
use loom::thread;
use weft_engine::{Lock, Protected};

/// Loom fails the test if two threads touch the cell without order between them.
#[derive(Default)]
struct Count(Cell<u32>);

impl Protected for Count {
    fn releasing(&mut self) -> impl Sized + use<> {
        self.0.get();
    }
}

fn add_one(lock: &Lock<Count>) {
    let count = lock.lock();
    count.0.set(count.0.get() + 1);
}

fn check(others: u32, owner: fn(&Lock<Count>), total: u32) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let lock = Arc::new(Lock::default());
        let spawn = |_| {
            let lock = lock.clone();
            thread::spawn(move || add_one(&lock))
        };
        let others: Vec<_> = (0..others).map(spawn).collect();
        owner(&lock);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(lock.lock().0.get(), total);
    });
}

#[test]
fn the_bias_is_revoked_without_two_holders() {
    check(1, |lock| (0..3).for_each(|_| add_one(lock)), 4);
}

#[test]
fn three_threads_take_turns() {
    check(2, |lock| (0..2).for_each(|_| add_one(lock)), 4);
}

#[test]
fn a_waiting_holder_lets_the_other_in() {
    let wait_for_other = |lock: &Lock<Count>| {
        let mut count = lock.lock();
        while count.0.get() == 0 {
            if count.is_wanted() { count.unlocked(thread::yield_now) } else { thread::yield_now() }
        }
    };
    check(1, wait_for_other, 1);
}
