//! The part of libibverbs' C interface that Weft uses. A structure that only the library makes ends
//! at the last field that is read. A test checks all this against the header.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use weft_os::guest;

use crate::c_interface::c_structs;

macro_rules! c_constants {
    ($($type:ty: $($name:ident = $value:expr),*;)*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        const CONSTANTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)*)*];
    };
}

c_constants! {
    c_uint: IBV_TRANSPORT_IB = 0, IBV_PORT_ACTIVE = 4, IBV_MTU_1024 = 3;
    c_uint: IBV_GID_TYPE_IB = 0, IBV_GID_TYPE_ROCE_V1 = 1, IBV_GID_TYPE_ROCE_V2 = 2, IBV_FORK_UNNEEDED = 2;
    u8: IBV_LINK_LAYER_INFINIBAND = 1, IBV_LINK_LAYER_ETHERNET = 2, IBV_QPF_GRH_REQUIRED = 1;
    c_uint: IBV_ACCESS_LOCAL_WRITE = 1, IBV_ACCESS_REMOTE_WRITE = 2, IBV_ACCESS_REMOTE_READ = 4,
        IBV_ACCESS_ON_DEMAND = 1 << 6, IBV_ACCESS_RELAXED_ORDERING = 1 << 20;
    c_uint: IBV_QPT_RC = 2, IBV_QPT_UD = 4, IBV_QPS_INIT = 1, IBV_QPS_RTR = 2, IBV_QPS_RTS = 3;
    c_int: IBV_QP_STATE = 1, IBV_QP_ACCESS_FLAGS = 1 << 3, IBV_QP_PKEY_INDEX = 1 << 4, IBV_QP_PORT = 1 << 5,
        IBV_QP_QKEY = 1 << 6, IBV_QP_AV = 1 << 7, IBV_QP_PATH_MTU = 1 << 8, IBV_QP_TIMEOUT = 1 << 9,
        IBV_QP_RETRY_CNT = 1 << 10, IBV_QP_RNR_RETRY = 1 << 11, IBV_QP_RQ_PSN = 1 << 12,
        IBV_QP_MAX_QP_RD_ATOMIC = 1 << 13, IBV_QP_MIN_RNR_TIMER = 1 << 15, IBV_QP_SQ_PSN = 1 << 16,
        IBV_QP_MAX_DEST_RD_ATOMIC = 1 << 17, IBV_QP_DEST_QPN = 1 << 20;
    c_uint: IBV_WR_RDMA_WRITE = 0, IBV_WR_RDMA_WRITE_WITH_IMM = 1, IBV_WR_SEND = 2, IBV_WR_SEND_WITH_IMM = 3,
        IBV_WR_RDMA_READ = 4, IBV_SEND_SIGNALED = 2, IBV_SEND_INLINE = 8;
    c_uint: IBV_WC_SUCCESS = 0, IBV_WC_WR_FLUSH_ERR = 5, IBV_WC_RETRY_EXC_ERR = 12, IBV_WC_RECV = 128,
        IBV_WC_RECV_RDMA_WITH_IMM = 129;
    c_uint: IBV_EVENT_CQ_ERR = 0, IBV_EVENT_QP_FATAL = 1, IBV_EVENT_DEVICE_FATAL = 8, IBV_EVENT_SRQ_ERR = 14;
}

type Any = *mut c_void;
type Post<Queue, Request> = unsafe extern "C" fn(*mut Queue, *mut Request, *mut *mut Request) -> c_int;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RdmaTarget {
    pub remote_addr: u64,
    pub rkey: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct DatagramTarget {
    pub ah: *mut ibv_ah,
    pub remote_qpn: u32,
    pub remote_qkey: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub union Target {
    pub rdma: RdmaTarget,
    pub ud: DatagramTarget,
}

c_structs! {
    ibv_device {
        _ops: [usize; 2], node_type: c_int, transport_type: c_uint, name: [c_char; 64], dev_name: [c_char; 64],
        dev_path: [c_char; 256], ibdev_path: [c_char; 256],
    }
    ibv_context { device: *mut ibv_device, ops: ibv_context_ops, cmd_fd: c_int, async_fd: c_int, }
    ibv_context_ops {
        _first: [usize; 11],
        poll_cq: unsafe extern "C" fn(*mut ibv_cq, c_int, *mut ibv_wc) -> c_int,
        req_notify_cq: unsafe extern "C" fn(*mut ibv_cq, c_int) -> c_int,
        _second: [usize; 7],
        post_srq_recv: Post<ibv_srq, ibv_recv_wr>,
        _third: [usize; 4],
        post_send: Post<ibv_qp, ibv_send_wr>,
        post_recv: Post<ibv_qp, ibv_recv_wr>,
        _last: [usize; 5],
    }
    ibv_device_attr {
        _first: [u64; 12], _vendor: [u32; 3], max_qp: c_int, max_qp_wr: c_int, _second: [c_int; 4], max_cqe: c_int,
        _third: [c_int; 2], max_qp_rd_atom: c_int, _fourth: [c_int; 2], max_qp_init_rd_atom: c_int,
        _fifth: [c_int; 13], max_srq: c_int, max_srq_wr: c_int, max_srq_sge: c_int, max_pkeys: u16,
        local_ca_ack_delay: u8, phys_port_cnt: u8,
    }
    ibv_port_attr {
        state: c_uint, max_mtu: c_uint, active_mtu: c_uint, gid_tbl_len: c_int, port_cap_flags: u32, max_msg_sz: u32,
        _counters: [u32; 2], pkey_tbl_len: u16, lid: u16, sm_lid: u16, _manager: [u8; 5], active_width: u8,
        active_speed: u8, phys_state: u8, link_layer: u8, flags: u8, port_cap_flags2: u16,
    }
    ibv_gid_entry { _align: [u64; 0], gid: [u8; 16], gid_index: u32, port_num: u32, gid_type: c_uint, ndev_ifindex: u32, }
    ibv_pd { context: *mut ibv_context, }
    ibv_cq { context: *mut ibv_context, }
    ibv_srq { context: *mut ibv_context, }
    ibv_ah { context: *mut ibv_context, }
    ibv_comp_channel { context: *mut ibv_context, fd: c_int, }
    ibv_mr { context: *mut ibv_context, pd: *mut ibv_pd, addr: Any, length: usize, handle: u32, lkey: u32, rkey: u32, }
    ibv_qp { context: *mut ibv_context, _parts: [usize; 5], handle: u32, qp_num: u32, }
    ibv_global_route { _align: [u64; 0], dgid: [u8; 16], flow_label: u32, sgid_index: u8, hop_limit: u8, traffic_class: u8, }
    ibv_ah_attr { grh: ibv_global_route, dlid: u16, sl: u8, src_path_bits: u8, static_rate: u8, is_global: u8, port_num: u8, }
    ibv_qp_cap { max_send_wr: u32, max_recv_wr: u32, max_send_sge: u32, max_recv_sge: u32, max_inline_data: u32, }
    ibv_qp_init_attr {
        qp_context: Any, send_cq: *mut ibv_cq, recv_cq: *mut ibv_cq, srq: *mut ibv_srq, cap: ibv_qp_cap,
        qp_type: c_uint, sq_sig_all: c_int,
    }
    ibv_qp_attr {
        qp_state: c_uint, cur_qp_state: c_uint, path_mtu: c_uint, path_mig_state: c_uint, qkey: u32, rq_psn: u32,
        sq_psn: u32, dest_qp_num: u32, qp_access_flags: c_uint, cap: ibv_qp_cap, ah_attr: ibv_ah_attr,
        alt_ah_attr: ibv_ah_attr, pkey_index: u16, alt_pkey_index: u16, en_sqd_async_notify: u8, sq_draining: u8,
        max_rd_atomic: u8, max_dest_rd_atomic: u8, min_rnr_timer: u8, port_num: u8, timeout: u8, retry_cnt: u8,
        rnr_retry: u8, alt_port_num: u8, alt_timeout: u8, rate_limit: u32,
    }
    ibv_srq_attr { max_wr: u32, max_sge: u32, srq_limit: u32, }
    ibv_srq_init_attr { srq_context: Any, attr: ibv_srq_attr, }
    ibv_sge { addr: u64, length: u32, lkey: u32, }
    ibv_send_wr {
        wr_id: u64, next: *mut ibv_send_wr, sg_list: *mut ibv_sge, num_sge: c_int, opcode: c_uint, send_flags: c_uint,
        imm_data: u32, wr: Target, _other_kinds: [u64; 9],
    }
    ibv_recv_wr { wr_id: u64, next: *mut ibv_recv_wr, sg_list: *mut ibv_sge, num_sge: c_int, }
    ibv_wc {
        wr_id: u64, status: c_uint, opcode: c_uint, vendor_err: u32, byte_len: u32, imm_data: u32, qp_num: u32,
        src_qp: u32, wc_flags: c_uint, pkey_index: u16, slid: u16, sl: u8, dlid_path_bits: u8,
    }
    ibv_async_event { element: Any, event_type: c_uint, }
}

/// Structures that hold no function, and so may be all zeroes, as C programs make them.
pub trait Zeroed: Sized {
    // SAFETY: implemented below, for structures of numbers and raw pointers only.
    const ZERO: Self = unsafe { std::mem::zeroed() };
}

macro_rules! made_by_the_caller {
    ($($name:ident)*) => {
        $(impl Zeroed for $name {})*

        #[cfg(test)]
        const SIZES: &[(&str, u64)] =
            &[$((concat!("sizeof(struct ", stringify!($name), ")"), size_of::<$name>() as u64)),*];
    };
}

made_by_the_caller!(
    ibv_device_attr ibv_port_attr ibv_gid_entry ibv_ah_attr ibv_qp_init_attr ibv_qp_attr ibv_srq_init_attr ibv_sge
    ibv_send_wr ibv_recv_wr ibv_wc ibv_async_event
);

macro_rules! api {
    (
        $($field:ident = $symbol:literal @ $version:literal ($($argument:ty),*) $(-> $result:ty)?;)*
        + $($newer:ident = $newer_symbol:literal @ $since:literal ($($newer_argument:ty),*) -> $newer_result:ty;)*
    ) => {
        /// The library's functions. Those on the way of a message are reached through a context instead.
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            $(pub $newer: Option<unsafe extern "C" fn($($newer_argument),*) -> $newer_result>,)*
        }

        impl Api {
            fn load() -> Result<Api, String> {
                let library = guest::Library::open("libibverbs.so.1")?;
                // SAFETY: these are the functions' types in the versions named.
                unsafe {
                    Ok(Api {
                        $($field: library.function($symbol, $version)?,)*
                        $($newer: library.function($newer_symbol, $since).ok(),)*
                    })
                }
            }
        }
    };
}

api! {
    get_device_list = c"ibv_get_device_list" @ c"IBVERBS_1.1" (*mut c_int) -> *mut *mut ibv_device;
    free_device_list = c"ibv_free_device_list" @ c"IBVERBS_1.1" (*mut *mut ibv_device);
    fork_init = c"ibv_fork_init" @ c"IBVERBS_1.1" () -> c_int;
    open_device = c"ibv_open_device" @ c"IBVERBS_1.1" (*mut ibv_device) -> *mut ibv_context;
    close_device = c"ibv_close_device" @ c"IBVERBS_1.1" (*mut ibv_context) -> c_int;
    query_device = c"ibv_query_device" @ c"IBVERBS_1.1" (*mut ibv_context, *mut ibv_device_attr) -> c_int;
    query_port = c"ibv_query_port" @ c"IBVERBS_1.1" (*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
    query_gid_table = c"_ibv_query_gid_table" @ c"IBVERBS_1.11"
        (*mut ibv_context, *mut ibv_gid_entry, usize, u32, usize) -> isize;
    get_pkey_index = c"ibv_get_pkey_index" @ c"IBVERBS_1.5" (*mut ibv_context, u8, u16) -> c_int;
    get_async_event = c"ibv_get_async_event" @ c"IBVERBS_1.1" (*mut ibv_context, *mut ibv_async_event) -> c_int;
    ack_async_event = c"ibv_ack_async_event" @ c"IBVERBS_1.1" (*mut ibv_async_event);
    alloc_pd = c"ibv_alloc_pd" @ c"IBVERBS_1.1" (*mut ibv_context) -> *mut ibv_pd;
    dealloc_pd = c"ibv_dealloc_pd" @ c"IBVERBS_1.1" (*mut ibv_pd) -> c_int;
    reg_mr = c"ibv_reg_mr_iova2" @ c"IBVERBS_1.8" (*mut ibv_pd, Any, usize, u64, c_uint) -> *mut ibv_mr;
    dereg_mr = c"ibv_dereg_mr" @ c"IBVERBS_1.1" (*mut ibv_mr) -> c_int;
    create_comp_channel = c"ibv_create_comp_channel" @ c"IBVERBS_1.0" (*mut ibv_context) -> *mut ibv_comp_channel;
    destroy_comp_channel = c"ibv_destroy_comp_channel" @ c"IBVERBS_1.0" (*mut ibv_comp_channel) -> c_int;
    create_cq = c"ibv_create_cq" @ c"IBVERBS_1.1"
        (*mut ibv_context, c_int, Any, *mut ibv_comp_channel, c_int) -> *mut ibv_cq;
    destroy_cq = c"ibv_destroy_cq" @ c"IBVERBS_1.1" (*mut ibv_cq) -> c_int;
    get_cq_event = c"ibv_get_cq_event" @ c"IBVERBS_1.1" (*mut ibv_comp_channel, *mut *mut ibv_cq, *mut Any) -> c_int;
    ack_cq_events = c"ibv_ack_cq_events" @ c"IBVERBS_1.1" (*mut ibv_cq, c_uint);
    create_srq = c"ibv_create_srq" @ c"IBVERBS_1.1" (*mut ibv_pd, *mut ibv_srq_init_attr) -> *mut ibv_srq;
    destroy_srq = c"ibv_destroy_srq" @ c"IBVERBS_1.1" (*mut ibv_srq) -> c_int;
    create_qp = c"ibv_create_qp" @ c"IBVERBS_1.1" (*mut ibv_pd, *mut ibv_qp_init_attr) -> *mut ibv_qp;
    modify_qp = c"ibv_modify_qp" @ c"IBVERBS_1.1" (*mut ibv_qp, *mut ibv_qp_attr, c_int) -> c_int;
    destroy_qp = c"ibv_destroy_qp" @ c"IBVERBS_1.1" (*mut ibv_qp) -> c_int;
    create_ah = c"ibv_create_ah" @ c"IBVERBS_1.1" (*mut ibv_pd, *mut ibv_ah_attr) -> *mut ibv_ah;
    destroy_ah = c"ibv_destroy_ah" @ c"IBVERBS_1.1" (*mut ibv_ah) -> c_int;
    wc_status_str = c"ibv_wc_status_str" @ c"IBVERBS_1.1" (c_uint) -> *const c_char;
    event_type_str = c"ibv_event_type_str" @ c"IBVERBS_1.1" (c_uint) -> *const c_char;
    port_state_str = c"ibv_port_state_str" @ c"IBVERBS_1.1" (c_uint) -> *const c_char;
    +
    is_fork_initialized = c"ibv_is_fork_initialized" @ c"IBVERBS_1.13" () -> c_uint;
    query_qp_data_in_order = c"ibv_query_qp_data_in_order" @ c"IBVERBS_1.14" (*mut ibv_qp, c_uint, u32) -> c_int;
}

impl Api {
    /// The system's libibverbs, opened on first need.
    pub fn system() -> Result<&'static Api, String> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        API.get_or_init(Api::load).as_ref().map_err(String::clone)
    }
}

/// The library's words for a status, event or state, from one of its `_str` functions.
pub fn describe(to_text: unsafe extern "C" fn(c_uint) -> *const c_char, code: c_uint) -> String {
    // SAFETY: each returns a static string for any number.
    unsafe { CStr::from_ptr(to_text(code)) }.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_installed_header() {
        let target = std::mem::offset_of!(ibv_send_wr, wr) as u64;
        let unions = [
            ("offsetof(struct ibv_send_wr, wr.rdma.rkey)", target + 8),
            ("offsetof(struct ibv_send_wr, wr.ud.remote_qkey)", target + 12),
        ];
        crate::c_interface::check_against(
            &["infiniband/verbs"],
            OFFSETS,
            &[CONSTANTS, SIZES, &unions].concat(),
        );
    }

    #[test]
    fn the_installed_library_has_every_function() {
        let api = Api::system().unwrap();
        assert_eq!(describe(api.port_state_str, IBV_PORT_ACTIVE), "active");
    }
}
