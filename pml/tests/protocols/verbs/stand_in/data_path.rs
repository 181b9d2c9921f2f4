//! The C functions that are reached through a context. They trust their pointers as a driver does.
#![allow(unsafe_op_in_unsafe_fn)]

use std::ffi::c_int;
use std::slice::from_raw_parts;

use weft_fabric::verbs::sys::*;

use super::handles::Handle;
use super::requests::Aim;
use super::world::{Verdict, World};

pub const OPERATIONS: ibv_context_ops = ibv_context_ops {
    _first: [0; 11],
    poll_cq,
    req_notify_cq,
    _second: [0; 7],
    post_srq_recv,
    _third: [0; 4],
    post_send,
    post_recv,
    _last: [0; 5],
};

unsafe extern "C" fn poll_cq(queue: *mut ibv_cq, most: c_int, out: *mut ibv_wc) -> c_int {
    let put = |at, completion| out.add(at).write(completion);
    Handle::of(queue).call(|world, id| world.poll(id, most as usize, put)).map_or(-1, |count| count as c_int)
}

unsafe extern "C" fn req_notify_cq(queue: *mut ibv_cq, solicited_only: c_int) -> c_int {
    Handle::of(queue).status(|world, id| world.arm(id, solicited_only != 0))
}

unsafe fn pieces<'a>(list: *mut ibv_sge, count: c_int) -> &'a [ibv_sge] {
    if count == 0 { &[] } else { from_raw_parts(list, count as usize) }
}

unsafe fn post_receives(
    world: &mut World,
    queue: usize,
    mut next: *mut ibv_recv_wr,
    bad: *mut *mut ibv_recv_wr,
) -> Verdict {
    let mut count = 0;
    while let Some(wr) = next.as_ref() {
        world.post_receive(queue, wr.wr_id, pieces(wr.sg_list, wr.num_sge)).inspect_err(|_| *bad = next)?;
        (next, count) = (wr.next, count + 1);
    }
    world.record.longest_receive_list = world.record.longest_receive_list.max(count);
    Ok(())
}

unsafe extern "C" fn post_srq_recv(
    queue: *mut ibv_srq,
    first: *mut ibv_recv_wr,
    bad: *mut *mut ibv_recv_wr,
) -> c_int {
    Handle::of(queue).status(|world, id| post_receives(world, id, first, bad))
}

unsafe extern "C" fn post_recv(
    pair: *mut ibv_qp,
    first: *mut ibv_recv_wr,
    bad: *mut *mut ibv_recv_wr,
) -> c_int {
    Handle::of(pair).status(|world, id| post_receives(world, world.own_receives(id)?, first, bad))
}

unsafe extern "C" fn post_send(
    pair: *mut ibv_qp,
    mut next: *mut ibv_send_wr,
    bad: *mut *mut ibv_send_wr,
) -> c_int {
    Handle::of(pair).status(|world, id| {
        let (is_connection, mut count) = (world.queue_pairs[id].kind == IBV_QPT_RC, 0);
        while let Some(wr) = next.as_ref() {
            let aim = if is_connection {
                Aim::Memory(wr.wr.rdma)
            } else {
                let DatagramTarget { ah, remote_qpn, remote_qkey } = wr.wr.ud;
                Aim::Datagram { address: Handle::of(ah).id, number: remote_qpn, queue_key: remote_qkey }
            };
            let (pieces, mut inline) = (pieces(wr.sg_list, wr.num_sge), Vec::new());
            for piece in
                pieces.iter().filter(|piece| wr.send_flags & IBV_SEND_INLINE != 0 && piece.length > 0)
            {
                inline.extend_from_slice(from_raw_parts(piece.addr as *const u8, piece.length as usize));
            }
            world.post(id, wr, aim, pieces, inline).inspect_err(|_| *bad = next)?;
            (next, count) = (wr.next, count + usize::from(is_connection));
        }
        world.record.longest_send_list = world.record.longest_send_list.max(count);
        Ok(())
    })
}
