//! A real descriptor that is readable while events wait.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use super::world::{Refusal, Verdict, require};

pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> Bell {
        // SAFETY: the call takes no memory.
        let fd = unsafe { libc::eventfd(0, libc::EFD_SEMAPHORE | libc::EFD_CLOEXEC) };
        assert!(fd >= 0, "no descriptor: {}; raise `ulimit -n`", std::io::Error::last_os_error());
        // SAFETY: it is new, and nobody else's.
        Bell(unsafe { OwnedFd::from_raw_fd(fd) })
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    pub fn ring(&self) {
        // SAFETY: the call takes no memory.
        unsafe { libc::eventfd_write(self.descriptor(), 1) };
    }

    /// Takes back one ring for an event, or says what reading does without one.
    pub fn answer<T>(&self, event: Option<T>) -> Verdict<T> {
        let Some(event) = event else {
            // SAFETY: the call takes no memory.
            let flags = unsafe { libc::fcntl(self.descriptor(), libc::F_GETFL) };
            require!(flags & libc::O_NONBLOCK != 0, "waiting for an event would block");
            return Err(Refusal::Limit(libc::EAGAIN));
        };
        // SAFETY: there is room for the count.
        unsafe { libc::eventfd_read(self.descriptor(), &mut 0) };
        Ok(event)
    }
}
