//! The commonest case of the commonest calls. An entry point tries its shortcut first; one that gives
//! `None` has done nothing, and the full body runs. They report no errors, so they stay in registers.

use weft_engine::{CommId, Engine, Partner, RequestId, SendMode, TypeId};

use crate::args::StatusSlot;

#[inline(always)]
pub unsafe fn send_shortcut(
    mpi: &mut Engine,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    mode: SendMode,
) -> Option<()> {
    (mode == SendMode::Standard).then_some(())?;
    // SAFETY: the standard makes the caller provide the data.
    let data = unsafe { mpi.dense_bytes(buf, count, datatype)?.as_ref() };
    mpi.send_tiny(Partner { comm, rank, tag }, data)
}

#[inline(always)]
pub unsafe fn isend_shortcut(
    mpi: &mut Engine,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    mode: SendMode,
) -> Option<RequestId> {
    (mode == SendMode::Standard).then_some(())?;
    // SAFETY: the standard makes the caller provide the data.
    let data = unsafe { mpi.dense_bytes(buf, count, datatype)?.as_ref() };
    mpi.isend_tiny(Partner { comm, rank, tag }, data)
}

#[inline(always)]
pub unsafe fn irecv_shortcut(
    mpi: &mut Engine,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
) -> Option<RequestId> {
    let room = mpi.dense_bytes(buf, count, datatype)?;
    // SAFETY: the standard makes the caller keep the room until the receive is complete.
    unsafe { mpi.irecv_dense(Partner { comm, rank, tag }, room) }
}

#[inline(always)]
pub unsafe fn recv_shortcut(
    mpi: &mut Engine,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    status: StatusSlot,
) -> Option<()> {
    // SAFETY: the standard makes the caller provide the room.
    let room = unsafe { mpi.dense_bytes(buf, count, datatype)?.as_mut() };
    status.set(mpi.recv_tiny(Partner { comm, rank, tag }, room, 1)?);
    Some(())
}
