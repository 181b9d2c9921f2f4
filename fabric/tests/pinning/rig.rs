//! Memory whose every page is stamped when it is replaced, and registrations that remember the stamps.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, io};

use weft_fabric::pinning::{Access, Cache, Options};
pub use weft_os::mapping::page_bytes;

pub const MIB: usize = 1 << 20;
pub const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

const TIME_LIMIT_SECONDS: u32 = 60;

pub fn run_alone(path: &str, test: impl FnOnce()) {
    if env::var_os("PINNING_TEST_IS_ALONE").is_some() {
        // SAFETY: it only sets a timer.
        unsafe { libc::alarm(TIME_LIMIT_SECONDS) };
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", path.split_once("::").unwrap().1]).env("PINNING_TEST_IS_ALONE", "1");
    let output = child.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{}: {said}", output.status);
}

/// Makes a system call on the test's own memory, which must succeed.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        // SAFETY: tests refer to their memory only by address, and touch none that is unmapped.
        let result = unsafe { libc::$name($($argument as _),*) } as isize;
        assert!(result != -1, "{}: {}", stringify!($name), std::io::Error::last_os_error());
        result as usize
    }};
}
pub(crate) use call;

pub fn map_at(address: usize, bytes: usize, flags: c_int, fd: c_int) -> Range<usize> {
    let start = call!(mmap(address, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, fd, 0));
    stamp(start..start + bytes)
}

pub fn map(bytes: usize) -> Range<usize> {
    map_at(0, bytes, PRIVATE, -1)
}

pub fn map_over(range: &Range<usize>) {
    map_at(range.start, range.len(), PRIVATE | libc::MAP_FIXED, -1);
}

pub fn part(range: &Range<usize>, offset: usize, bytes: usize) -> Range<usize> {
    range.start + offset..range.start + offset + bytes
}

/// Where the stamps of a range are.
fn stamped(range: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
    (range.start.next_multiple_of(page_bytes())..range.end - 7).step_by(page_bytes())
}

pub fn stamp(range: Range<usize>) -> Range<usize> {
    static GENERATION: AtomicU64 = AtomicU64::new(1);
    let generation = GENERATION.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the range is writable, and this thread's alone.
    stamped(&range).for_each(|address| unsafe { (address as *mut u64).write_volatile(generation) });
    range
}

/// Fails, as a device would, where another thread has unmapped a page.
fn stamps(range: &Range<usize>) -> io::Result<Vec<u64>> {
    let pages: Vec<_> =
        stamped(range).map(|at| libc::iovec { iov_base: at as *mut c_void, iov_len: 8 }).collect();
    let mut stamps = vec![0; pages.len()];
    for (pages, stamps) in pages.chunks(1024).zip(stamps.chunks_mut(1024)) {
        let room = libc::iovec { iov_base: stamps.as_mut_ptr().cast(), iov_len: size_of_val(stamps) };
        // SAFETY: the kernel checks the pages, and there is room for a word of each.
        let read =
            unsafe { libc::process_vm_readv(libc::getpid(), &room, 1, pages.as_ptr(), pages.len() as _, 0) };
        if read != room.iov_len as isize {
            return Err(io::Error::from_raw_os_error(libc::EFAULT));
        }
    }
    Ok(stamps)
}

pub struct Pinned {
    pub range: Range<usize>,
    pub access: Access,
    stamps: Vec<u64>,
    locked_bytes: Rc<Cell<usize>>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.locked_bytes.set(self.locked_bytes.get() - self.range.len());
    }
}

pub struct Rig {
    pub cache: Cache<Pinned>,
    pub locked_bytes: Rc<Cell<usize>>,
    /// Past this the device refuses.
    pub device_bytes: usize,
    pub domain: u8,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(Options { watch: true, limit_bytes: None })
    }

    pub fn with(options: Options) -> Rig {
        Rig { cache: Cache::new(options), locked_bytes: Rc::default(), device_bytes: usize::MAX, domain: 0 }
    }

    /// Panics if the registration is stale.
    pub fn send(&mut self, range: &Range<usize>) -> Option<Arc<Pinned>> {
        let pinned = self.cache.get(self.domain, range.clone(), Access::Read, |range, access| {
            if self.locked_bytes.get() + range.len() > self.device_bytes {
                return Err(io::Error::from_raw_os_error(libc::ENOMEM));
            }
            let first_page = (range.start - range.start % page_bytes()) as *mut c_void;
            // SAFETY: this advice changes no contents.
            let is_writable =
                || unsafe { libc::madvise(first_page, range.len(), libc::MADV_POPULATE_WRITE) } == 0;
            if access == Access::Write && !is_writable() {
                return Err(io::Error::from_raw_os_error(libc::EFAULT));
            }
            let stamps = stamps(&range)?;
            self.locked_bytes.set(self.locked_bytes.get() + range.len());
            Ok(Pinned { range, access, stamps, locked_bytes: self.locked_bytes.clone() })
        })?;
        assert!(pinned.range.start <= range.start && range.end <= pinned.range.end);
        let skipped = stamped(&pinned.range).take_while(|&address| address < range.start).count();
        assert!(pinned.stamps[skipped..].starts_with(&stamps(range).unwrap()), "stale at {range:x?}");
        Some(pinned)
    }

    pub fn hits(&mut self, range: &Range<usize>) -> bool {
        let before = self.cache.counts().hits;
        self.send(range);
        self.cache.counts().hits > before
    }

    /// Sends until the range is kept, which a change that is still under way can put off.
    pub fn keep(&mut self, range: &Range<usize>) {
        assert!((0..5000).any(|_| self.hits(range)), "never kept; does this kernel allow userfaultfd?");
    }

    pub fn assert_never_kept(&mut self, range: &Range<usize>) {
        let before = self.locked_bytes.get();
        for _ in 0..3 {
            assert_eq!(self.send(range).map(|pinned| pinned.access), Some(Access::Read));
            assert!(self.locked_bytes.get() <= before);
        }
    }
}
