//! The ABI, and handles and statuses as Fortran holds them.

use weft_engine::{Guard, InfoId, Result};

use crate::Face;
use crate::args::StatusSlot;

/// Between a handle and its integer, the entry point's conversions do all the work.
pub fn same<Id>(id: Id) -> Id {
    id
}

/// Every ABI lays a status out alike in C and in Fortran.
pub fn status_c2f(_: &mut Guard, from: StatusSlot, to: StatusSlot) -> Result<()> {
    to.copy_from(from)
}

pub fn abi_get_version(_: &mut Guard, face: Face) -> Result<(i32, i32)> {
    let numbers = &face.values().numbers;
    Ok((numbers.abi_version as i32, numbers.abi_subversion as i32))
}

pub fn abi_get_info(mpi: &mut Guard) -> Result<InfoId> {
    let keys = ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"];
    mpi.add_info(keys.into_iter().map(|key| (key, size_of::<i64>().to_string())).collect())
}
