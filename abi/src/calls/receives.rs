//! Receives, probes, and the calls that both send and receive.

use weft_engine::{CommId, Guard, MessageId, Partner, RequestId, Result, TypeId};

use super::completion::report;
use crate::args::StatusSlot;

#[inline(always)]
pub unsafe fn recv(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
    status: StatusSlot,
) -> Result<()> {
    // SAFETY: the standard makes the caller provide the room.
    let room = unsafe { mpi.buffer(buf, count, datatype) }?;
    report(mpi.recv(Partner { comm, rank, tag }, room)?, status)
}

#[inline(always)]
pub unsafe fn irecv(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the room until the receive is complete.
    let room = unsafe { mpi.buffer(buf, count, datatype) }?;
    mpi.irecv(Partner { comm, rank, tag }, room)
}

pub unsafe fn recv_init(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    rank: i32,
    tag: i32,
    comm: CommId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the room while the request is active.
    let room = unsafe { mpi.buffer(buf, count, datatype) }?;
    mpi.recv_init(Partner { comm, rank, tag }, room)
}

pub unsafe fn imrecv(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    message: &mut MessageId,
) -> Result<RequestId> {
    let comm = mpi.message_comm(*message)?;
    // SAFETY: the standard makes the caller keep the room until the receive is complete.
    let room = unsafe { mpi.buffer(buf, count, datatype) }.map_err(|error| error.on(comm))?;
    let request = mpi.imrecv(*message, room)?;
    *message = MessageId::NULL;
    Ok(request)
}

pub unsafe fn mrecv(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    message: &mut MessageId,
    status: StatusSlot,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let mut request = unsafe { imrecv(mpi, buf, count, datatype, message) }?;
    report(mpi.wait(&mut request)?, status)
}

pub fn probe(mpi: &mut Guard, rank: i32, tag: i32, comm: CommId, status: StatusSlot) -> Result<()> {
    mpi.probe(Partner { comm, rank, tag }).map(|found| status.set(found))
}

pub fn iprobe(mpi: &mut Guard, rank: i32, tag: i32, comm: CommId, status: StatusSlot) -> Result<bool> {
    Ok(mpi.iprobe(Partner { comm, rank, tag })?.map(|found| status.set(found)).is_some())
}

pub fn mprobe(mpi: &mut Guard, rank: i32, tag: i32, comm: CommId, status: StatusSlot) -> Result<MessageId> {
    let (message, found) = mpi.mprobe(Partner { comm, rank, tag })?;
    status.set(found);
    Ok(message)
}

pub fn improbe(
    mpi: &mut Guard,
    rank: i32,
    tag: i32,
    comm: CommId,
    status: StatusSlot,
) -> Result<(bool, MessageId)> {
    let Some((message, found)) = mpi.improbe(Partner { comm, rank, tag })? else {
        return Ok((false, MessageId::NULL));
    };
    status.set(found);
    Ok((true, message))
}

pub unsafe fn sendrecv(
    mpi: &mut Guard,
    sendbuf: *mut u8,
    sendcount: i64,
    sendtype: TypeId,
    dest: i32,
    sendtag: i32,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: TypeId,
    source: i32,
    recvtag: i32,
    comm: CommId,
    status: StatusSlot,
) -> Result<()> {
    // SAFETY: the standard makes the caller provide both.
    let (data, room) =
        unsafe { (mpi.buffer(sendbuf, sendcount, sendtype)?, mpi.buffer(recvbuf, recvcount, recvtype)?) };
    let (to, from) = partners(comm, (dest, sendtag), (source, recvtag));
    report(mpi.sendrecv(to, data, from, room)?, status)
}

pub unsafe fn isendrecv(
    mpi: &mut Guard,
    sendbuf: *mut u8,
    sendcount: i64,
    sendtype: TypeId,
    dest: i32,
    sendtag: i32,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: TypeId,
    source: i32,
    recvtag: i32,
    comm: CommId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep both until the request is complete.
    let (data, room) =
        unsafe { (mpi.buffer(sendbuf, sendcount, sendtype)?, mpi.buffer(recvbuf, recvcount, recvtype)?) };
    let (to, from) = partners(comm, (dest, sendtag), (source, recvtag));
    mpi.isendrecv(to, Some(data), from, room)
}

pub unsafe fn isendrecv_replace(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: CommId,
) -> Result<RequestId> {
    // SAFETY: the standard makes the caller keep the buffer until the request is complete.
    let both = unsafe { mpi.buffer(buf, count, datatype) }?;
    let (to, from) = partners(comm, (dest, sendtag), (source, recvtag));
    mpi.isendrecv(to, None, from, both)
}

pub unsafe fn sendrecv_replace(
    mpi: &mut Guard,
    buf: *mut u8,
    count: i64,
    datatype: TypeId,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: CommId,
    status: StatusSlot,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let mut request =
        unsafe { isendrecv_replace(mpi, buf, count, datatype, dest, sendtag, source, recvtag, comm) }?;
    report(mpi.wait(&mut request)?, status)
}

fn partners(comm: CommId, to: (i32, i32), from: (i32, i32)) -> (Partner, Partner) {
    [to, from].map(|(rank, tag)| Partner { comm, rank, tag }).into()
}
