//! A userfaultfd in write-protect mode. No page is ever protected, so it gets events and no faults.

use std::ffi::{c_int, c_uint};
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;
use rustix::process::{Pid, getpid};

use super::log::Change;

const USER_MODE_ONLY: c_int = 1;
const API_VERSION: u64 = 0xaa;
const REMAP_REMOVE_AND_UNMAP_EVENTS: u64 = 1 << 2 | 1 << 3 | 1 << 6;
const EXACT_ADDRESS_FEATURE: u64 = 1 << 11;
const WRITE_PROTECT_MODE: u64 = 2;

const UFFDIO_REGISTER: u32 = 0x00;
const UFFDIO_CONTINUE: u32 = 0x07;
const UFFDIO_API: u32 = 0x3f;

const REMAP_EVENT: u8 = 0x14;
const REMOVE_EVENT: u8 = 0x15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The pages lie in one watched mapping, and every event so far has been read.
    Watched,
    Unwatched,
    /// Some thread is changing watched memory, and its event may not have been read.
    Changing,
}

/// It is never closed: while a forked child has a copy, closing would not end the watch, and the next
/// `munmap` would wait for ever.
pub struct Descriptor {
    fd: BorrowedFd<'static>,
    file: (u64, u64),
    process: Pid,
}

impl Descriptor {
    pub fn open() -> Option<Descriptor> {
        // A mapping can have only one watcher, and the program's own comes first.
        let mut files = fs::read_dir("/proc/self/fd").ok()?.flatten().flat_map(|fd| fs::read_link(fd.path()));
        (!files.any(|file| file.as_os_str() == "anon_inode:[userfaultfd]")).then_some(())?;
        let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY;
        // SAFETY: the call takes only flags, and what it returns is a new descriptor unless negative.
        let fd = unsafe {
            let fd = libc::syscall(libc::SYS_userfaultfd, flags) as c_int;
            (fd >= 0).then(|| OwnedFd::from_raw_fd(fd))?
        };
        let mut api = [API_VERSION, REMAP_REMOVE_AND_UNMAP_EVENTS, 0];
        control(&fd, UFFDIO_API, &mut api).ok()?;
        counts_changes(api[1]).then_some(())?;
        let status = fstat(&fd).ok()?;
        // SAFETY: Weft never closes it, and `is_ours` tells whether the program has.
        let fd = unsafe { BorrowedFd::borrow_raw(fd.into_raw_fd()) };
        Some(Descriptor { fd, file: (status.st_dev, status.st_ino), process: getpid() })
    }

    /// False once the program has closed it, and in a forked child, where it would act on the parent.
    pub fn is_ours(&self) -> bool {
        getpid() == self.process && fstat(self.fd).is_ok_and(|now| (now.st_dev, now.st_ino) == self.file)
    }

    pub fn register(&self, pages: &Range<usize>) -> io::Result<()> {
        control(
            &self.fd,
            UFFDIO_REGISTER,
            &mut [pages.start as u64, pages.len() as u64, WRITE_PROTECT_MODE, 0],
        )
    }

    /// Asks for an operation that anonymous memory does not have. The kernel looks first for changes
    /// under way and then for the mapping, so the error tells of both, and no page is touched.
    pub fn probe(&self, pages: &Range<usize>) -> Probe {
        let outcome = control(&self.fd, UFFDIO_CONTINUE, &mut [pages.start as u64, pages.len() as u64, 0, 0]);
        match outcome.err().and_then(|error| error.raw_os_error()) {
            Some(libc::EINVAL) => Probe::Watched,
            Some(libc::EAGAIN) => Probe::Changing,
            _ => Probe::Unwatched,
        }
    }

    /// Leaves the calling thread with a table of descriptors that holds only this one, so that it goes on
    /// reading events, and nothing else, whatever the program closes or opens.
    pub fn keep_for_this_thread(&self) -> bool {
        // SAFETY: the first call unshares the table, so only copies that nothing refers to are closed.
        let close = |first: c_uint, last: c_uint| unsafe {
            libc::syscall(libc::SYS_close_range, first, last, libc::CLOSE_RANGE_UNSHARE) == 0
        };
        let fd = self.fd.as_raw_fd() as c_uint;
        close(fd + 1, c_uint::MAX) && (fd == 0 || close(0, fd - 1))
    }

    pub fn await_event(&self) {
        let _ = poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], None);
    }

    /// Reading an event lets the thread that caused it go on.
    pub fn read_event(&self) -> Option<Change> {
        let mut message = [0; 32];
        rustix::io::read(self.fd, &mut message).ok()?;
        let word = |nth: usize| usize::from_ne_bytes(message.as_chunks().0[nth]);
        let end = if message[0] == REMAP_EVENT { word(1) + word(3) } else { word(2) };
        Some(Change { pages: word(1)..end, unmapped: message[0] != REMOVE_EVENT })
    }
}

fn control<const WORDS: usize>(
    fd: &impl AsRawFd,
    number: u32,
    argument: &mut [u64; WORDS],
) -> io::Result<()> {
    let request = libc::_IOWR::<[u64; WORDS]>(API_VERSION as u32, number);
    // SAFETY: the request holds the argument's size, and none of ours changes what memory contains.
    let code = unsafe { libc::ioctl(fd.as_raw_fd(), request, argument.as_mut_ptr()) };
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Before 5.15 the kernel had a flag for changes under way, which the first of two to end would clear.
/// A later feature reveals a distribution's kernel that is newer than its number.
fn counts_changes(features: u64) -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version: Vec<u32> = release.split('.').map_while(|number| number.parse().ok()).collect();
    features & EXACT_ADDRESS_FEATURE != 0 || version[..] >= [5, 15][..]
}
