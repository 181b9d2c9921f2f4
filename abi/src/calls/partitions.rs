//! Partitioned sends and receives.

use weft_datatype::Buffer;
use weft_engine::{CommId, Guard, InfoId, Partner, RequestId, Result, TypeId, error};

/// The whole buffer, and the number of its partitions.
///
/// # Safety
/// As for `Engine::buffer`.
unsafe fn whole(
    mpi: &Guard,
    (buf, partitions, count, datatype): (*mut u8, i32, i64, TypeId),
    info: InfoId,
) -> Result<(Buffer, usize)> {
    mpi.hints(info)?;
    if partitions < 0 {
        return Err(error!(Arg, "partitions is {partitions}, but must not be negative"));
    }
    let total = if count < 0 { Some(count) } else { count.checked_mul(partitions.into()) };
    let total = total.ok_or_else(|| {
        error!(Count, "the count is {count}; for {partitions} partitions, the total does not fit in 63 bits")
    })?;
    // SAFETY: the caller's promise.
    Ok((unsafe { mpi.buffer(buf, total, datatype) }?, partitions as usize))
}

pub unsafe fn psend_init(
    mpi: &mut Guard,
    buf: *mut u8,
    partitions: i32,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    info: InfoId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep each partition until it is sent.
    let (data, partitions) = unsafe { whole(mpi, (buf, partitions, count, datatype), info) }?;
    mpi.psend_init(Partner { comm, rank, tag }, data, partitions)
}

pub unsafe fn precv_init(
    mpi: &mut Guard,
    buf: *mut u8,
    partitions: i32,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    info: InfoId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the buffer while the request is started.
    let (room, partitions) = unsafe { whole(mpi, (buf, partitions, count, datatype), info) }?;
    mpi.precv_init(Partner { comm, rank, tag }, room, partitions)
}

pub fn pready(mpi: &mut Guard, partition: i32, request: RequestId) -> Result<()> {
    pready_range(mpi, partition, partition, request)
}

pub fn pready_range(mpi: &mut Guard, low: i32, high: i32, request: RequestId) -> Result<()> {
    if low > high {
        let error = error!(Arg, "partition_low is {low}, but must not be above partition_high, {high}");
        return Err(error.on(mpi.partitioned_comm(request)?));
    }
    mpi.mark_ready(request, low..=high)
}

pub fn pready_list(mpi: &mut Guard, _length: i32, partitions: &[i32], request: RequestId) -> Result<()> {
    mpi.mark_ready(request, partitions.iter().copied())
}

pub fn parrived(mpi: &mut Guard, request: RequestId, partition: i32) -> Result<bool> {
    mpi.has_arrived(request, partition)
}
