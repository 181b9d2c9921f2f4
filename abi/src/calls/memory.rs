//! Memory for the user.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use weft_engine::{Guard, InfoId, Result, error};

const ALIGNMENT_KEY: &str = "mpi_minimum_memory_alignment";

/// A buffer that starts on a cache line is copied fastest.
const LEAST_ALIGNMENT: usize = 64;

/// What is allocated, by address, so that freeing anything else is an error and not a crash.
fn allocations() -> MutexGuard<'static, BTreeMap<usize, Layout>> {
    static ALLOCATIONS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn alloc_mem(mpi: &mut Guard, size: i64, info: InfoId) -> Result<*mut u8> {
    let alignment = match mpi.hints(info)?.get(ALIGNMENT_KEY) {
        None => LEAST_ALIGNMENT,
        Some(text) => (text.trim().parse().ok().filter(|bytes: &usize| bytes.is_power_of_two()))
            .ok_or_else(|| error!(InfoValue, "{ALIGNMENT_KEY} is {text:?}, but must be a power of two"))?,
    };
    let size = usize::try_from(size).map_err(|_| error!(Arg, "the size must not be negative"))?;
    let no_memory = || error!(NoMem, "size is {size}, and the system has not that many bytes");
    let layout =
        Layout::from_size_align(size.max(1), alignment.max(LEAST_ALIGNMENT)).map_err(|_| no_memory())?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc(layout) };
    if base.is_null() {
        return Err(no_memory());
    }
    allocations().insert(base as usize, layout);
    Ok(base)
}

pub fn free_mem(_: &mut Guard, base: *mut u8) -> Result<()> {
    match allocations().remove(&(base as usize)) {
        // SAFETY: `alloc_mem` allocated it with this layout, and it is now off the list.
        Some(layout) => unsafe { alloc::dealloc(base, layout) },
        None if base.is_null() => {}
        None => return Err(error!(Base, "base is {base:p}, which is freed or not from MPI_Alloc_mem")),
    }
    Ok(())
}
