//! Gives the engine the last word in a process that exits while it rests, after its last session.

use std::process;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// The process, while it rests. An exit from within MPI must not wait for the lock, nor must a forked child's.
static RESTING_PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

extern "C" fn handler() {
    // A later handler may use a session, and then this one is needed again.
    IS_REGISTERED.store(false, Relaxed);
    if RESTING_PROCESS.load(Relaxed) == process::id() {
        crate::lock().prepare_exit();
    }
}

/// To be called with the lock held.
pub fn set_resting(rests: bool) {
    RESTING_PROCESS.store(if rests { process::id() } else { 0 }, Relaxed);
    if rests && !IS_REGISTERED.load(Relaxed) {
        IS_REGISTERED.store(atexit(handler) == 0, Relaxed);
    }
}
