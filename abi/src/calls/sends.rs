//! Sends in their four modes, and the buffer for buffered ones. A ready send is a standard one.

use weft_engine::{Attachment, CommId, Guard, Partner, RequestId, Result, SendMode, TypeId, error};

#[inline(always)]
pub unsafe fn send(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    mode: SendMode,
) -> Result<()> {
    // SAFETY: the standard makes the caller keep the data until it is sent.
    let data = unsafe { mpi.buffer(buf, count, datatype) }?;
    mpi.send(Partner { comm, rank, tag }, data, mode)
}

#[inline(always)]
pub unsafe fn isend(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    mode: SendMode,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the data until it is sent.
    let data = unsafe { mpi.buffer(buf, count, datatype) }?;
    mpi.isend(Partner { comm, rank, tag }, data, mode)
}

pub unsafe fn send_init(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    mode: SendMode,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the data until it is sent.
    let data = unsafe { mpi.buffer(buf, count, datatype) }?;
    mpi.send_init(Partner { comm, rank, tag }, data, mode)
}

pub fn buffer_attach(mpi: &mut Guard, buffer: Option<*mut u8>, size: i64) -> Result<()> {
    let Some(address) = buffer else { return mpi.attach_buffer(Attachment::Automatic) };
    let bytes = usize::try_from(size).map_err(|_| error!(Arg, "size is {size}, but must not be negative"))?;
    if address.is_null() && bytes > 0 {
        return Err(error!(Buffer, "buffer is a null pointer, but size is {size}"));
    }
    mpi.attach_buffer(Attachment::Memory { address: address as usize, bytes })
}

pub fn buffer_detach(mpi: &mut Guard) -> Result<(Option<*mut u8>, i64)> {
    Ok(match mpi.detach_buffer() {
        Some(Attachment::Memory { address, bytes }) => (Some(address as *mut u8), bytes as i64),
        Some(Attachment::Automatic) => (None, 0),
        None => (Some(std::ptr::null_mut()), 0),
    })
}

pub fn buffer_flush(mpi: &mut Guard) -> Result<()> {
    mpi.flush_buffer();
    Ok(())
}

pub fn buffer_iflush(mpi: &mut Guard) -> Result<RequestId> {
    mpi.iflush_buffer()
}
