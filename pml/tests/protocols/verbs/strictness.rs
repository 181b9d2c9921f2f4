//! The stand-in must object to mistakes, or its silence would prove nothing.

use std::ptr::null_mut;

use weft_fabric::verbs::sys::*;

use super::infiniband;
use super::stand_in::{Cluster, Conditions, Device};

const BYTES: usize = 32;
const SLOTS: u32 = 4;

/// What a program does. By default, it rightly writes one half of a buffer over the other, twice.
struct Program {
    lid: u16,
    completions: i32,
    access: u32,
    writes: usize,
    is_signalled: bool,
    /// Spoils the request, given the region.
    spoil: fn(&mut ibv_send_wr, &mut ibv_sge, &ibv_mr),
    closes_device: bool,
}

const RIGHT: Program = Program {
    lid: 1,
    completions: 2,
    access: IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
    writes: 2,
    is_signalled: true,
    spoil: |_, _, _| {},
    closes_device: true,
};

/// # Safety
/// `pair` must be open.
unsafe fn connect_to_itself(api: &Api, pair: *mut ibv_qp, dlid: u16) -> bool {
    let peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    let retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
    let steps = [
        (IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
        (IBV_QPS_RTR, peer | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
        (IBV_QPS_RTS, retries | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
    ];
    let mut wanted = ibv_qp_attr { port_num: 1, path_mtu: 3, min_rnr_timer: 1, timeout: 1, ..Zeroed::ZERO };
    wanted.ah_attr = ibv_ah_attr { dlid, port_num: 1, ..Zeroed::ZERO };
    // SAFETY: as the caller promises.
    steps.into_iter().all(|(state, mask)| unsafe {
        (wanted.qp_state, wanted.qp_access_flags, wanted.dest_qp_num) = (state, RIGHT.access, (*pair).qp_num);
        (api.modify_qp)(pair, &mut wanted, mask | IBV_QP_STATE) == 0
    })
}

/// Returns the breaches, and each state that the target was seen in.
fn run(device: Device, program: Program) -> (Vec<String>, Vec<Vec<u8>>) {
    let cluster = Cluster::new(Conditions::CALM, [vec![device]]);
    let (api, mut memory, mut seen) = (cluster.start_process(0), [[7; BYTES], [0; BYTES]], Vec::new());
    let start = memory.as_mut_ptr();
    // SAFETY: each object is used between its making and its destruction, and the memory outlives them.
    unsafe {
        (api.fork_init)();
        let list = (api.get_device_list)(null_mut());
        let context = (api.open_device)(*list);
        (api.free_device_list)(list);
        let domain = (api.alloc_pd)(context);
        let region = (api.reg_mr)(domain, start.cast(), 2 * BYTES, start as u64, program.access);
        let queues =
            [program.completions, 1].map(|room| (api.create_cq)(context, room, null_mut(), null_mut(), 0));
        let mut wanted = ibv_qp_init_attr { send_cq: queues[0], recv_cq: queues[1], ..Zeroed::ZERO };
        (wanted.qp_type, wanted.cap.max_send_wr, wanted.cap.max_send_sge) = (IBV_QPT_RC, SLOTS, 1);
        let pair = (api.create_qp)(domain, &mut wanted);
        let mut piece = ibv_sge { addr: start as u64, length: BYTES as u32, lkey: (*region).lkey };
        let mut write = ibv_send_wr { num_sge: 1, opcode: IBV_WR_RDMA_WRITE, ..Zeroed::ZERO };
        write.wr.rdma = RdmaTarget { remote_addr: start.add(1) as u64, rkey: (*region).rkey };
        write.send_flags = if program.is_signalled { IBV_SEND_SIGNALED } else { 0 };
        (program.spoil)(&mut write, &mut piece, &*region);
        write.sg_list = &mut piece;
        for _ in 0..if connect_to_itself(api, pair, program.lid) { program.writes } else { 0 } {
            ((*context).ops.post_send)(pair, &mut write, &mut null_mut());
            for _ in 0..100 {
                ((*context).ops.poll_cq)(queues[1], 0, null_mut());
                seen.push(start.add(1).read().to_vec());
            }
        }
        (api.destroy_qp)(pair);
        queues.into_iter().for_each(|queue| _ = (api.destroy_cq)(queue));
        (api.dereg_mr)(region);
        (api.dealloc_pd)(domain);
        program.closes_device.then(|| (api.close_device)(context));
    }
    (cluster.take_breaches(), seen)
}

#[test]
fn a_right_program_passes_and_sees_the_last_byte_first_only_without_data_in_order() {
    for writes_in_order in [true, false] {
        let (breaches, seen) = run(Device { writes_in_order, ..infiniband() }, RIGHT);
        assert_eq!((breaches, seen.last()), (vec![], Some(&vec![7; BYTES])));
        assert_eq!(seen.iter().any(|target| target[BYTES - 1] > target[0]), !writes_in_order);
    }
}

#[test]
fn each_mistake_is_a_breach() {
    let remote_key_is_local: fn(&mut ibv_send_wr, &mut ibv_sge, &ibv_mr) = |write, _, region| {
        write.wr.rdma = RdmaTarget { remote_addr: region.addr as u64, rkey: region.lkey };
    };
    for (program, expected) in [
        (Program { spoil: remote_key_is_local, ..RIGHT }, "is no remote key"),
        (Program { spoil: |_, piece, region| piece.lkey = region.rkey, ..RIGHT }, "is no local key"),
        (Program { spoil: |_, piece, _| piece.length += 1, ..RIGHT }, "are outside"),
        (Program { spoil: |write, _, _| write.send_flags |= IBV_SEND_INLINE, ..RIGHT }, "to be inline"),
        (Program { access: IBV_ACCESS_LOCAL_WRITE, ..RIGHT }, "lacks access"),
        (Program { access: RIGHT.access | IBV_ACCESS_RELAXED_ORDERING, ..RIGHT }, "relaxed ordering"),
        (Program { lid: 0, ..RIGHT }, "has no LID"),
        (Program { completions: 1, ..RIGHT }, "has overrun"),
        (Program { is_signalled: false, writes: SLOTS as usize + 1, ..RIGHT }, "is full"),
    ] {
        let breaches = run(infiniband(), program).0;
        assert!(breaches.first().is_some_and(|breach| breach.contains(expected)), "{expected}: {breaches:?}");
    }
}

#[test]
#[should_panic(expected = "still open")]
fn so_is_a_leak() {
    run(infiniband(), Program { closes_device: false, ..RIGHT });
}
