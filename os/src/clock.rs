//! The monotonic clock, which all processes of a host share.

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

fn in_seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub fn seconds() -> f64 {
    in_seconds(clock_gettime(ClockId::Monotonic))
}

pub fn resolution_seconds() -> f64 {
    in_seconds(clock_getres(ClockId::Monotonic))
}
