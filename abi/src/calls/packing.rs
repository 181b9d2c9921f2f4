//! Packing, and the counts of a status.

use weft_engine::Representation::{self, External32, Native};
use weft_engine::{CommId, Guard, Packed, Result, Status, TypeId, UNDEFINED, error};

use crate::args::StatusSlot;

/// Every process of a communicator has the same representation.
fn native(mpi: &Guard, comm: CommId) -> Result<Representation> {
    mpi.comm(comm).map(|_| Native)
}

fn external(datarep: &str) -> Result<Representation> {
    match datarep {
        "external32" => Ok(External32),
        _ => Err(error!(UnsupportedDatarep, "datarep is {datarep:?}, but must be \"external32\"")),
    }
}

pub unsafe fn pack(
    mpi: &mut Guard,
    data: *mut u8,
    count: i64,
    datatype: TypeId,
    base: *mut u8,
    size: i64,
    position: &mut i64,
    comm: CommId,
) -> Result<()> {
    let packed = Packed { representation: native(mpi, comm)?, base, size, position };
    // SAFETY: the standard obliges the caller to pass both buffers.
    unsafe { mpi.pack(data, count, datatype, packed) }
}

pub unsafe fn unpack(
    mpi: &mut Guard,
    base: *mut u8,
    size: i64,
    position: &mut i64,
    data: *mut u8,
    count: i64,
    datatype: TypeId,
    comm: CommId,
) -> Result<()> {
    let packed = Packed { representation: native(mpi, comm)?, base, size, position };
    // SAFETY: the standard obliges the caller to pass both buffers.
    unsafe { mpi.unpack(packed, data, count, datatype) }
}

pub fn pack_size(mpi: &mut Guard, count: i64, datatype: TypeId, comm: CommId) -> Result<i64> {
    Ok(mpi.packed_size(native(mpi, comm)?, count, datatype)? as i64)
}

pub unsafe fn pack_external(
    mpi: &mut Guard,
    datarep: &str,
    data: *mut u8,
    count: i64,
    datatype: TypeId,
    base: *mut u8,
    size: i64,
    position: &mut i64,
) -> Result<()> {
    let packed = Packed { representation: external(datarep)?, base, size, position };
    // SAFETY: the standard obliges the caller to pass both buffers.
    unsafe { mpi.pack(data, count, datatype, packed) }
}

pub unsafe fn unpack_external(
    mpi: &mut Guard,
    datarep: &str,
    base: *mut u8,
    size: i64,
    position: &mut i64,
    data: *mut u8,
    count: i64,
    datatype: TypeId,
) -> Result<()> {
    let packed = Packed { representation: external(datarep)?, base, size, position };
    // SAFETY: the standard obliges the caller to pass both buffers.
    unsafe { mpi.unpack(packed, data, count, datatype) }
}

pub fn pack_external_size(mpi: &mut Guard, datarep: &str, count: i64, datatype: TypeId) -> Result<i64> {
    Ok(mpi.packed_size(external(datarep)?, count, datatype)? as i64)
}

fn or_undefined(count: Option<usize>) -> i64 {
    count.map_or(UNDEFINED.into(), |count| count as i64)
}

#[inline]
pub fn get_count(mpi: &mut Guard, status: StatusSlot, datatype: TypeId) -> Result<i64> {
    Ok(or_undefined(mpi.datatype(datatype)?.count_in(status.get()?.bytes as usize)))
}

pub fn get_elements(mpi: &mut Guard, status: StatusSlot, datatype: TypeId) -> Result<i64> {
    Ok(or_undefined(mpi.datatype(datatype)?.elements_in(status.get()?.bytes as usize)))
}

pub fn status_set_elements(mpi: &mut Guard, status: StatusSlot, datatype: TypeId, count: i64) -> Result<()> {
    let datatype = mpi.datatype(datatype)?;
    let bytes = usize::try_from(count).ok().and_then(|count| datatype.bytes_of_elements(count));
    let bytes = bytes.ok_or_else(|| {
        error!(Count, "count is {count}, but no message of this datatype has that many elements")
    })?;
    status.set(Status { bytes: bytes as u64, ..status.get()? });
    Ok(())
}
