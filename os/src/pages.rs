//! Whole pages for the program's own data, private or in a memory file.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fs, io, ptr};

use rustix::mm::{MapFlags, mmap, mmap_anonymous, munmap};

use crate::mapping::{READ_WRITE, grow, page_bytes};

/// Zeroes at first, and unmapped when dropped. A forked child's writes never reach them.
pub struct Pages(Range<usize>);

impl Pages {
    /// Fails where `malloc` would. `alignment` is a power of two.
    pub fn private(bytes: usize, alignment: usize) -> io::Result<Pages> {
        let too_many = io::ErrorKind::OutOfMemory;
        let bytes = bytes.checked_next_multiple_of(page_bytes()).ok_or(too_many)?;
        let padded = bytes.checked_add(alignment.saturating_sub(page_bytes())).ok_or(too_many)?;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        let base =
            unsafe { mmap_anonymous(ptr::null_mut(), padded, READ_WRITE, MapFlags::PRIVATE)? } as usize;
        let start = base.next_multiple_of(alignment);
        for padding in [base..start, start + bytes..base + padded] {
            if !padding.is_empty() {
                // SAFETY: it is a part of the new mapping that is not handed out.
                let _ = unsafe { munmap(padding.start as *mut c_void, padding.len()) };
            }
        }
        Ok(Pages(start..start + bytes))
    }

    /// Puts the part of `file` from `offset` on in their place. The kernel would grant a memory file of
    /// any size; that it has granted private pages shows that this one is within reason.
    pub fn into_shared(self, file: &Arc<OwnedFd>, offset: u64) -> io::Result<Pages> {
        static IS_SAFE: OnceLock<bool> = OnceLock::new();
        if !IS_SAFE.get_or_init(|| !is_commit_strict() && watch_forks()) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        grow(file, offset.saturating_add(self.0.len() as u64))?;
        let part = Part { file: file.clone(), offset, bytes: self.0.len() };
        let mut shared = shared();
        // SAFETY: the pages are ours to replace.
        unsafe { part.map_at(self.0.start, MapFlags::SHARED)? };
        shared.insert(self.0.start, part);
        Ok(self)
    }

    #[inline(always)]
    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let mut shared = shared();
        shared.remove(&self.0.start);
        // SAFETY: this is the range that `private` mapped.
        let _ = unsafe { munmap(self.0.start as *mut c_void, self.0.len()) };
    }
}

/// Then a memory file's pages are charged when they are touched, and a refusal is a SIGBUS.
fn is_commit_strict() -> bool {
    fs::read_to_string("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.trim() == "2")
}

struct Part {
    file: Arc<OwnedFd>,
    offset: u64,
    bytes: usize,
}

impl Part {
    /// # Safety
    /// Whatever is mapped at `address` is replaced.
    unsafe fn map_at(&self, address: usize, sharing: MapFlags) -> rustix::io::Result<*mut c_void> {
        let flags = sharing | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: as the caller promises.
        unsafe { mmap(address as *mut c_void, self.bytes, READ_WRITE, flags, &self.file, self.offset) }
    }
}

type Shared = MutexGuard<'static, BTreeMap<usize, Part>>;

/// The process's shared pages, by address.
fn shared() -> Shared {
    static SHARED: Mutex<BTreeMap<usize, Part>> = Mutex::new(BTreeMap::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes each forked child map the shared pages again, to be copied when it writes them.
fn watch_forks() -> bool {
    thread_local! {
        /// It has no destructor, so that it still works in an exit handler.
        static HELD: Cell<Option<ManuallyDrop<Shared>>> = const { Cell::new(None) };
    }
    extern "C" fn before() {
        HELD.set(Some(ManuallyDrop::new(shared())));
    }
    extern "C" fn in_parent() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        let Some(shared) = HELD.take().map(ManuallyDrop::into_inner) else { return };
        for (&address, part) in shared.iter() {
            // SAFETY: the same bytes take their place. Failing that, the child must not write the parent's.
            unsafe {
                if part.map_at(address, MapFlags::PRIVATE).is_err() {
                    let _ = munmap(address as *mut c_void, part.bytes);
                }
            }
        }
    }
    // SAFETY: the child's handler makes only system calls.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) == 0 }
}
