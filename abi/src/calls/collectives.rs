//! Collectives that move data. The forms of a function share a body, and differ in `manner`.

// Every body is unsafe as its C function is, and passes that promise on to the planner.
#![allow(clippy::undocumented_unsafe_blocks)]

use weft_engine::{Arguments, Collective, CommId, Data, Guard, List, Manner, Pieces, Result, TypeId, Types};

use super::neighbours::Reach;
use crate::args::OpenArray;

/// `None` is `MPI_IN_PLACE`.
pub(super) type Block = Option<*mut u8>;

type Numbers = OpenArray<i64>;

#[inline(always)]
pub(super) fn data(address: Block, count: i64, datatype: TypeId) -> Data {
    Data { address, count, datatype }
}

unsafe fn list(counts: Numbers, displacements: Numbers, types: Types, len: usize) -> Result<List> {
    unsafe { Ok(List { counts: counts.read(len)?, displacements: displacements.read(len)?, types }) }
}

#[inline(always)]
pub fn barrier<M: Manner>(mpi: &mut Guard, comm: CommId, manner: M) -> Result<M::Outcome> {
    mpi.repeatable(manner, Arguments::on(comm, Collective::Barrier), |planner| planner.barrier())
}

#[inline(always)]
pub unsafe fn bcast<M: Manner>(
    mpi: &mut Guard,
    buffer: *mut u8,
    count: i64,
    datatype: TypeId,
    root: i32,
    comm: CommId,
    manner: M,
) -> Result<M::Outcome> {
    let receive = data(Some(buffer), count, datatype);
    let arguments = Arguments { receive, root, ..Arguments::on(comm, Collective::Bcast) };
    mpi.repeatable(manner, arguments, move |planner| unsafe { planner.bcast(receive, root) })
}

pub unsafe fn gather<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcount: i64,
    recvtype: TypeId,
    root: i32,
    comm: CommId,
    manner: M,
) -> Result<M::Outcome> {
    let (own, all) = (data(sendbuf, sendcount, sendtype), Pieces::Even(data(recvbuf, recvcount, recvtype)));
    mpi.collective(manner, comm, |planner| unsafe { planner.gather(own, all, root) })
}

pub unsafe fn gatherv<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcounts: Numbers,
    displs: Numbers,
    recvtype: TypeId,
    root: i32,
    comm: CommId,
    manner: M,
) -> Result<M::Outcome> {
    let all = Pieces::Uneven(recvbuf, &|len| unsafe { list(recvcounts, displs, Types::One(recvtype), len) });
    mpi.collective(manner, comm, |planner| unsafe {
        planner.gather(data(sendbuf, sendcount, sendtype), all, root)
    })
}

pub unsafe fn scatter<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcount: i64,
    recvtype: TypeId,
    root: i32,
    comm: CommId,
    manner: M,
) -> Result<M::Outcome> {
    let (all, own) = (Pieces::Even(data(sendbuf, sendcount, sendtype)), data(recvbuf, recvcount, recvtype));
    mpi.collective(manner, comm, |planner| unsafe { planner.scatter(all, own, root) })
}

pub unsafe fn scatterv<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcounts: Numbers,
    displs: Numbers,
    sendtype: TypeId,
    recvbuf: Block,
    recvcount: i64,
    recvtype: TypeId,
    root: i32,
    comm: CommId,
    manner: M,
) -> Result<M::Outcome> {
    let all = Pieces::Uneven(sendbuf, &|len| unsafe { list(sendcounts, displs, Types::One(sendtype), len) });
    mpi.collective(manner, comm, |planner| unsafe {
        planner.scatter(all, data(recvbuf, recvcount, recvtype), root)
    })
}

#[inline(always)]
pub unsafe fn allgather<M: Manner, R: Reach>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcount: i64,
    recvtype: TypeId,
    comm: CommId,
    manner: M,
    reach: R,
) -> Result<M::Outcome> {
    let (send, receive) = (data(sendbuf, sendcount, sendtype), data(recvbuf, recvcount, recvtype));
    let arguments = Arguments {
        send,
        receive,
        among_neighbours: R::IS_NEIGHBOURS,
        ..Arguments::on(comm, Collective::Allgather)
    };
    mpi.repeatable(manner, arguments, move |planner| unsafe {
        reach.allgather(planner, send, Pieces::Even(receive))
    })
}

pub unsafe fn allgatherv<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcounts: Numbers,
    displs: Numbers,
    recvtype: TypeId,
    comm: CommId,
    manner: M,
    reach: impl Reach,
) -> Result<M::Outcome> {
    let all = Pieces::Uneven(recvbuf, &|len| unsafe { list(recvcounts, displs, Types::One(recvtype), len) });
    mpi.collective(manner, comm, |planner| unsafe {
        reach.allgather(planner, data(sendbuf, sendcount, sendtype), all)
    })
}

#[inline(always)]
pub unsafe fn alltoall<M: Manner, R: Reach>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcount: i64,
    sendtype: TypeId,
    recvbuf: Block,
    recvcount: i64,
    recvtype: TypeId,
    comm: CommId,
    manner: M,
    reach: R,
) -> Result<M::Outcome> {
    let (send, receive) = (data(sendbuf, sendcount, sendtype), data(recvbuf, recvcount, recvtype));
    let arguments = Arguments {
        send,
        receive,
        among_neighbours: R::IS_NEIGHBOURS,
        ..Arguments::on(comm, Collective::Alltoall)
    };
    mpi.repeatable(manner, arguments, move |planner| unsafe {
        reach.alltoall(planner, Pieces::Even(send), Pieces::Even(receive))
    })
}

pub unsafe fn alltoallv<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcounts: Numbers,
    sdispls: Numbers,
    sendtype: TypeId,
    recvbuf: Block,
    recvcounts: Numbers,
    rdispls: Numbers,
    recvtype: TypeId,
    comm: CommId,
    manner: M,
    reach: impl Reach,
) -> Result<M::Outcome> {
    let send =
        Pieces::Uneven(sendbuf, &|len| unsafe { list(sendcounts, sdispls, Types::One(sendtype), len) });
    let receive =
        Pieces::Uneven(recvbuf, &|len| unsafe { list(recvcounts, rdispls, Types::One(recvtype), len) });
    mpi.collective(manner, comm, |planner| unsafe { reach.alltoall(planner, send, receive) })
}

pub unsafe fn alltoallw<M: Manner>(
    mpi: &mut Guard,
    sendbuf: Block,
    sendcounts: Numbers,
    sdispls: Numbers,
    sendtypes: OpenArray<TypeId>,
    recvbuf: Block,
    recvcounts: Numbers,
    rdispls: Numbers,
    recvtypes: OpenArray<TypeId>,
    comm: CommId,
    manner: M,
    reach: impl Reach,
) -> Result<M::Outcome> {
    let send = |len| unsafe { list(sendcounts, sdispls, Types::Each(sendtypes.read(len)?), len) };
    let receive = |len| unsafe { list(recvcounts, rdispls, Types::Each(recvtypes.read(len)?), len) };
    let (send, receive) = (Pieces::Uneven(sendbuf, &send), Pieces::Uneven(recvbuf, &receive));
    mpi.collective(manner, comm, |planner| unsafe { reach.alltoall(planner, send, receive) })
}
