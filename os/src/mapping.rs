//! Shared memory that has no name, so nothing can be left behind.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, fstat, memfd_create};
use rustix::io::retry_on_intr;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::process::{Resource, getrlimit};

pub use rustix::param::page_size as page_bytes;

pub(crate) const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A new, empty memory file.
pub fn memory_file(name: &str) -> io::Result<OwnedFd> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?)
}

/// Makes a memory file at least `bytes` long.
pub(crate) fn grow(file: impl AsFd, bytes: u64) -> io::Result<()> {
    if (fstat(&file)?.st_size as u64) < bytes {
        // Growing past the limit would raise SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes) {
            return Err(io::Error::other("the file size limit (`ulimit -f`) is too low"));
        }
        // `ftruncate` would cut off what another process has added meanwhile.
        retry_on_intr(|| fallocate(&file, FallocateFlags::empty(), bytes - 1, 1))?;
    }
    Ok(())
}

/// Gives a part of a memory file back to the system, whoever has it mapped.
pub fn discard(file: impl AsFd, offset: u64, bytes: u64) {
    // If this is refused, the pages go when the file does.
    let _ = fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, bytes);
}

/// Whether `ulimit -v` is in force.
pub fn is_address_space_limited() -> bool {
    getrlimit(Resource::As).current.is_some()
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
    /// Grows `file` to `bytes` and maps that much.
    pub fn of(file: impl AsFd, bytes: usize) -> io::Result<Mapping> {
        grow(&file, bytes as u64)?;
        Mapping::of_part(file, 0, bytes)
    }

    /// Maps a part that `file` has already.
    pub fn of_part(file: impl AsFd, offset: u64, bytes: usize) -> io::Result<Mapping> {
        let flags = MapFlags::SHARED | MapFlags::NORESERVE;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        let base = unsafe { mmap(ptr::null_mut(), bytes, READ_WRITE, flags, file, offset)? };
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
        // SAFETY: this is the range that `of_part` mapped.
        let _ = unsafe { munmap(self.base.as_ptr().cast(), self.bytes) };
    }
}
