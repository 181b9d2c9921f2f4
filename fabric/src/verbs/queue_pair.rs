//! Queue pairs, and the steps that make them ready.

use std::ffi::{c_int, c_uint};
use std::io;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::objects::{CompletionQueue, Device, Owned, SharedQueue, outcome};
use super::ports::{Address, Port};
use super::sys::*;

/// Sizes of inline data to ask for, in turn. With the first, a request fills 256 bytes on ConnectX cards.
const INLINE_WISHES: [u32; 4] = [MOST_INLINE_BYTES as u32, 96, 48, 0];
pub const MOST_INLINE_BYTES: usize = 220;

/// Soft-RoCE takes 7 to mean for ever.
pub const RETRIES: u8 = 6;
/// A receiver that is out of buffers is outside MPI, and is waited for.
const RETRY_FOR_EVER: u8 = 7;
/// The code for 0.12 ms.
const PAUSE_FOR_BUFFERS: u8 = 7;
const MOST_READS_AT_ONCE: c_int = 16;

pub enum Kind<'a> {
    /// Without a shared queue it receives nothing.
    Reliable(Option<&'a Arc<SharedQueue>>),
    Datagram {
        receives: usize,
    },
}

/// What one end of a connection tells the other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct End {
    pub address: Address,
    number: u32,
    reads_at_once: u8,
}

pub struct QueuePair {
    raw: Owned<ibv_qp>,
    post_send: unsafe extern "C" fn(*mut ibv_qp, *mut ibv_send_wr, *mut *mut ibv_send_wr) -> c_int,
    pub inline_bytes: usize,
    _queues: ([Arc<CompletionQueue>; 2], Option<Arc<SharedQueue>>),
    device: Arc<Device>,
}

/// The exponent for which 4.096 µs × 2^exponent is the first that reaches `timeout`.
fn timeout_code(timeout: Duration) -> u8 {
    (timeout.as_nanos().div_ceil(4096).next_power_of_two().ilog2() as u8).clamp(1, 31)
}

/// Where a queue pair's packet numbers start. They differ, so that a stray packet is unlikely to fit.
fn first_packet(queue_pair: u32) -> u32 {
    queue_pair.wrapping_mul(0x9e37_79b9) >> 8
}

impl QueuePair {
    /// The completion queues are for sends and for receives.
    pub fn new(
        port: &Port,
        kind: Kind,
        sends: usize,
        queues: [&Arc<CompletionQueue>; 2],
    ) -> io::Result<QueuePair> {
        let (qp_type, shared, receives) = match kind {
            Kind::Reliable(shared) => (IBV_QPT_RC, shared, usize::from(shared.is_none())),
            Kind::Datagram { receives } => (IBV_QPT_UD, None, receives),
        };
        let (device, api) = (&port.device, port.device.api);
        let create = |max_inline_data| {
            let (max_send_wr, max_recv_wr) = (sends as u32, receives as u32);
            let mut wishes = ibv_qp_init_attr {
                send_cq: queues[0].raw.raw(),
                recv_cq: queues[1].raw.raw(),
                srq: shared.map_or(null_mut(), |queue| queue.raw.raw()),
                cap: ibv_qp_cap {
                    max_send_wr,
                    max_recv_wr,
                    max_send_sge: 1,
                    max_recv_sge: 1,
                    max_inline_data,
                },
                qp_type,
                ..Zeroed::ZERO
            };
            // SAFETY: the device and the queues are open.
            let raw =
                unsafe { Owned::new((api.create_qp)(device.domain.raw(), &mut wishes), api.destroy_qp) }?;
            Ok(QueuePair {
                raw,
                post_send: device.operations().post_send,
                inline_bytes: max_inline_data as usize,
                _queues: (queues.map(Arc::clone), shared.cloned()),
                device: device.clone(),
            })
        };
        // No call tells a device's limit on inline data.
        INLINE_WISHES[1..]
            .iter()
            .fold(create(INLINE_WISHES[0]), |made, &fewer| made.or_else(|_| create(fewer)))
    }

    pub fn number(&self) -> u32 {
        self.raw.fields().qp_num
    }

    fn enter(&self, qp_state: c_uint, mask: c_int, attributes: ibv_qp_attr) -> io::Result<()> {
        let mut attributes = ibv_qp_attr { qp_state, ..attributes };
        // SAFETY: the queue pair is open.
        outcome(unsafe { (self.device.api.modify_qp)(self.raw.raw(), &mut attributes, mask | IBV_QP_STATE) })
    }

    pub fn open_for_datagrams(&self, port: &Port, qkey: u32) -> io::Result<()> {
        let all =
            ibv_qp_attr { pkey_index: port.partition_index, port_num: port.number, qkey, ..Zeroed::ZERO };
        self.enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, all)?;
        self.enter(IBV_QPS_RTR, 0, all)?;
        self.enter(IBV_QPS_RTS, IBV_QP_SQ_PSN, all)
    }

    pub fn end(&self, port: &Port) -> End {
        let reads_at_once = self.device.limits.max_qp_rd_atom.min(MOST_READS_AT_ONCE) as u8;
        End { address: port.address, number: self.number(), reads_at_once }
    }

    pub fn connect(&self, port: &Port, theirs: &End, retry_timeout: Duration) -> io::Result<()> {
        let all = ibv_qp_attr {
            pkey_index: port.partition_index,
            port_num: port.number,
            qp_access_flags: IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
            ah_attr: port.way_to(&theirs.address),
            path_mtu: IBV_MTU_1024 + port.address.mtu_bytes.min(theirs.address.mtu_bytes).ilog2() - 10,
            dest_qp_num: theirs.number,
            rq_psn: first_packet(theirs.number),
            max_dest_rd_atomic: self.end(port).reads_at_once,
            min_rnr_timer: PAUSE_FOR_BUFFERS,
            sq_psn: first_packet(self.number()),
            timeout: timeout_code(retry_timeout),
            retry_cnt: RETRIES,
            rnr_retry: RETRY_FOR_EVER,
            max_rd_atomic: self.device.limits.max_qp_init_rd_atom.min(theirs.reads_at_once.into()) as u8,
            ..Zeroed::ZERO
        };
        self.enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, all)?;
        let receiving = IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        self.enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | receiving, all)?;
        let retrying = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
        self.enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | retrying, all)
    }

    /// Whether the last byte of a write that arrives here shows that the others have.
    pub fn writes_land_in_order(&self) -> bool {
        let query = self.device.api.query_qp_data_in_order;
        // SAFETY: the queue pair is open.
        query.is_some_and(|query| unsafe { query(self.raw.raw(), IBV_WR_RDMA_WRITE, 0) } == 1)
    }

    /// Returns an error number, or 0.
    ///
    /// # Safety
    /// The requests must be a valid chain, and their memory, unless inline, the device's until they complete.
    #[inline(always)]
    pub unsafe fn post(&self, first: &mut ibv_send_wr) -> c_int {
        let mut refused = std::mem::MaybeUninit::uninit();
        // SAFETY: as the caller promises.
        unsafe { (self.post_send)(self.raw.raw(), first, refused.as_mut_ptr()) }
    }

    /// # Safety
    /// As for [`SharedQueue::post`].
    pub unsafe fn post_receives(&self, first: *mut ibv_recv_wr) -> io::Result<()> {
        // SAFETY: as the caller promises.
        outcome(unsafe { (self.device.operations().post_recv)(self.raw.raw(), first, &mut null_mut()) })
    }
}

impl ibv_send_wr {
    /// A request for one piece of memory, which must outlive its posting.
    #[inline(always)]
    pub fn of(opcode: c_uint, memory: &mut ibv_sge) -> ibv_send_wr {
        // To some cards, a piece of no length is one of 2 GiB.
        ibv_send_wr { opcode, num_sge: (memory.length > 0).into(), sg_list: memory, ..Zeroed::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_rounded_up_and_is_never_the_code_for_none() {
        let codes = [0, 1, 67, 68, 1000, u64::MAX].map(|millis| timeout_code(Duration::from_millis(millis)));
        assert_eq!(codes, [1, 8, 14, 15, 18, 31]);
    }
}
