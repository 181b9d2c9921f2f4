//! This process's limit on open files.

use std::io;
use std::os::fd::RawFd;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the soft limit to `count` if it is lower, as far as the hard limit lets it.
pub fn allow(count: u64) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < count) {
        // With the old limit, the job may still have enough.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(count.min(limit.maximum.unwrap_or(count))), ..limit },
        );
    }
}

/// Raises the soft limit to the hard one, and returns the limits as they were.
pub fn allow_most() -> io::Result<Rlimit> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    Ok(limit)
}

/// Finds out by copying `any`.
pub fn are_used_up(any: RawFd) -> bool {
    // SAFETY: only the new copy is closed.
    unsafe {
        let copy = libc::fcntl(any, libc::F_DUPFD_CLOEXEC, 0);
        if copy >= 0 {
            libc::close(copy);
        }
        copy < 0
    }
}

pub fn is_readable(fd: RawFd) -> bool {
    // SAFETY: the list has one entry.
    unsafe { libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, 0) == 1 }
}
