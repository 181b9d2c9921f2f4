//! Shared memory that has no name, so nothing can be left behind.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::process::{Resource, getrlimit};

pub use rustix::param::page_size as page_bytes;

/// A new, empty memory file.
pub fn memory_file(name: &str) -> io::Result<OwnedFd> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?)
}

/// A shared mapping of a memory file. Pages start as zeroes and cost nothing until touched.
pub struct Mapping {
    base: NonNull<u8>,
    bytes: usize,
}

// SAFETY: a mapping hands out only a raw pointer, and any thread may unmap it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Grows `file` to `bytes` and maps it. Processes that race to do so must agree on the size.
    pub fn of(file: impl AsFd, bytes: usize) -> io::Result<Mapping> {
        if fstat(&file)?.st_size < bytes as i64 {
            // Growing past the limit would raise SIGXFSZ.
            if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes as u64) {
                return Err(io::Error::other("the file size limit (`ulimit -f`) is too low"));
            }
            ftruncate(&file, bytes as u64)?;
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        let base =
            unsafe { mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED | MapFlags::NORESERVE, file, 0)? };
        // A core dump would otherwise make the kernel allocate every untouched page.
        // SAFETY: the range is the new mapping, and this advice leaves its contents alone.
        let _ = unsafe { rustix::mm::madvise(base, bytes, rustix::mm::Advice::LinuxDontDump) };
        Ok(Mapping { base: NonNull::new(base.cast()).ok_or(io::ErrorKind::AddrNotAvailable)?, bytes })
    }

    pub fn base(&self) -> NonNull<u8> {
        self.base
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `of` mapped.
        let _ = unsafe { munmap(self.base.as_ptr().cast(), self.bytes) };
    }
}
