//! Memory for the user.

use weft_engine::{Guard, InfoId, Result, error};

const ALIGNMENT_KEY: &str = "mpi_minimum_memory_alignment";

pub fn alloc_mem(mpi: &mut Guard, size: i64, info: InfoId) -> Result<*mut u8> {
    let alignment = match mpi.hints(info)?.get(ALIGNMENT_KEY) {
        None => 1,
        Some(text) => (text.trim().parse().ok().filter(|bytes: &usize| bytes.is_power_of_two()))
            .ok_or_else(|| error!(InfoValue, "{ALIGNMENT_KEY} is {text:?}, but must be a power of two"))?,
    };
    let size = usize::try_from(size).map_err(|_| error!(Arg, "the size must not be negative"))?;
    mpi.allocate(size, alignment)
}

pub fn free_mem(mpi: &mut Guard, base: *mut u8) -> Result<()> {
    mpi.deallocate(base)
}
