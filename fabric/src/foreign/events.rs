//! A set of sockets, as one descriptor that is readable when any of them is.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{Timespec, epoll};

const EVENTS_PER_LOOK: usize = 64;

pub struct Events(OwnedFd);

impl Events {
    pub fn new() -> io::Result<Events> {
        Ok(Events(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, socket: impl AsFd, key: u64) -> io::Result<()> {
        Ok(epoll::add(&self.0, socket, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?)
    }

    /// Closing would not do, while a forked child holds the socket.
    pub fn remove(&self, socket: impl AsFd) {
        let _ = epoll::delete(&self.0, socket);
    }

    /// The keys of some that are readable now.
    pub fn ready(&self) -> Vec<u64> {
        let mut room = [MaybeUninit::uninit(); EVENTS_PER_LOOK];
        let found = epoll::wait(&self.0, &mut room, Some(&Timespec::default()));
        found.map_or(Vec::new(), |(events, _)| events.iter().map(|event| event.data.u64()).collect())
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
