//! The C functions. Each trusts its pointers as libibverbs does, which is the one reason for all
//! that is unsafe here.
#![allow(unsafe_op_in_unsafe_fn)]

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use weft_fabric::verbs::sys::*;

use super::Shared;
use super::data_path::OPERATIONS;
use super::devices::Context;
use super::handles::Handle;
use super::memory::{Span, keys};
use super::requests::IBV_WC_REM_ACCESS_ERR;
use super::world::{Verdict, World};

thread_local! {
    /// The process that this thread stands for in calls that name no device.
    pub static CALLER: RefCell<Option<(Shared, usize)>> = const { RefCell::new(None) };
}

pub static API: Api = Api {
    get_device_list,
    free_device_list,
    fork_init,
    open_device,
    close_device,
    query_device,
    query_port,
    query_gid_table,
    get_pkey_index,
    get_async_event,
    ack_async_event,
    alloc_pd,
    dealloc_pd,
    reg_mr,
    dereg_mr,
    create_comp_channel,
    destroy_comp_channel,
    create_cq,
    destroy_cq,
    get_cq_event,
    ack_cq_events,
    create_srq,
    destroy_srq,
    create_qp,
    modify_qp,
    destroy_qp,
    create_ah,
    destroy_ah,
    wc_status_str,
    event_type_str,
    port_state_str,
    is_fork_initialized: None,
    query_qp_data_in_order: Some(query_qp_data_in_order),
};

fn caller() -> (Shared, usize) {
    CALLER.with_borrow(|caller| caller.clone().expect("a process has been started"))
}

unsafe fn id_of<T>(object: *mut T) -> Option<usize> {
    (!object.is_null()).then(|| Handle::of(object).id)
}

macro_rules! destructors {
    ($($name:ident($type:ty) = $action:ident;)*) => {$(
        unsafe extern "C" fn $name(object: *mut $type) -> c_int {
            Handle::of(object).call(World::$action).map(|()| Handle::free(object)).err().unwrap_or(0)
        }
    )*};
}

destructors! {
    dealloc_pd(ibv_pd) = destroy_domain;
    dereg_mr(ibv_mr) = deregister;
    destroy_comp_channel(ibv_comp_channel) = destroy_channel;
    destroy_cq(ibv_cq) = destroy_completions;
    destroy_srq(ibv_srq) = destroy_receives;
    destroy_qp(ibv_qp) = destroy_queue_pair;
    destroy_ah(ibv_ah) = destroy_address;
}

/// A list is a handle too, so that an empty one can be counted.
type DeviceList = [*mut ibv_device; 8];

unsafe extern "C" fn get_device_list(count: *mut c_int) -> *mut *mut ibv_device {
    let (shared, process) = caller();
    let mut world = shared.world();
    world.device_lists += 1;
    let cards =
        (0..world.cards.len()).filter(|&card| world.cards[card].host == world.processes[process].host);
    let devices: Vec<_> = cards.map(|card| Handle::make(world.describe(card), &shared, card)).collect();
    if let Some(count) = count.as_mut() {
        *count = devices.len() as c_int;
    }
    let list: DeviceList = std::array::from_fn(|at| devices.get(at).copied().unwrap_or(null_mut()));
    Handle::make(list, &shared, 0).cast()
}

unsafe extern "C" fn free_device_list(list: *mut *mut ibv_device) {
    let list = list.cast::<DeviceList>();
    Handle::of(list).shared.world().device_lists -= 1;
    (*list).into_iter().filter(|device| !device.is_null()).for_each(|device| Handle::free(device));
    Handle::free(list);
}

extern "C" fn fork_init() -> c_int {
    let (shared, process) = caller();
    shared.world().processes[process].is_fork_safe = true;
    0
}

unsafe extern "C" fn open_device(device: *mut ibv_device) -> *mut ibv_context {
    Handle::of(device).create(|world, card| {
        let id = world.contexts.add(Context { card, process: caller().1, users: 0, event: None });
        let (device, async_fd) = (Box::into_raw(Box::new(*device)), world.cards[card].bell.descriptor());
        Ok((id, ibv_context { device, ops: OPERATIONS, cmd_fd: -1, async_fd }))
    })
}

unsafe extern "C" fn close_device(context: *mut ibv_context) -> c_int {
    Handle::of(context).call(World::close_device).map_or(-1, |()| {
        drop(Box::from_raw((*context).device));
        Handle::free(context);
        0
    })
}

unsafe extern "C" fn query_device(context: *mut ibv_context, out: *mut ibv_device_attr) -> c_int {
    let handle = Handle::of(context);
    out.write(handle.shared.world().query_device(handle.id));
    0
}

unsafe extern "C" fn query_port(context: *mut ibv_context, port: u8, out: *mut ibv_port_attr) -> c_int {
    Handle::of(context).status(|world, id| world.query_port(id, port).map(|port| out.write(port)))
}

unsafe extern "C" fn query_gid_table(
    context: *mut ibv_context,
    out: *mut ibv_gid_entry,
    room: usize,
    _flags: u32,
    _entry_bytes: usize,
) -> isize {
    match Handle::of(context).call(|world, id| world.gid_table(id, room)) {
        Ok(entries) => {
            out.copy_from(entries.as_ptr(), entries.len());
            entries.len() as isize
        }
        Err(errno) => -errno as isize,
    }
}

unsafe extern "C" fn get_pkey_index(context: *mut ibv_context, port: u8, key: u16) -> c_int {
    let index = Handle::of(context).call(|world, id| world.partition_index(id, port, u16::from_be(key)));
    index.map_or(-1, |index| index as c_int)
}

unsafe extern "C" fn get_async_event(context: *mut ibv_context, out: *mut ibv_async_event) -> c_int {
    Handle::of(context).call(World::take_event).map_or(-1, |event_type| {
        out.write(ibv_async_event { element: context.cast(), event_type });
        0
    })
}

unsafe extern "C" fn ack_async_event(event: *mut ibv_async_event) {
    let context = Handle::of((*event).element.cast::<ibv_context>());
    context.shared.world().contexts[context.id].users -= 1;
}

unsafe extern "C" fn alloc_pd(context: *mut ibv_context) -> *mut ibv_pd {
    Handle::of(context).create(|world, id| Ok((world.create_domain(id), ibv_pd { context })))
}

unsafe extern "C" fn reg_mr(
    pd: *mut ibv_pd,
    addr: *mut c_void,
    length: usize,
    address: u64,
    access: c_uint,
) -> *mut ibv_mr {
    Handle::of(pd).create(|world, domain| {
        let id = world.register(domain, Span { start: addr as usize, bytes: length, access }, address)?;
        let (lkey, rkey) = keys(id);
        Ok((id, ibv_mr { context: (*pd).context, pd, addr, length, handle: 0, lkey, rkey }))
    })
}

unsafe extern "C" fn create_comp_channel(context: *mut ibv_context) -> *mut ibv_comp_channel {
    Handle::of(context).create(|world, id| {
        let id = world.create_channel(id);
        Ok((id, ibv_comp_channel { context, fd: world.channels[id].bell.descriptor() }))
    })
}

unsafe extern "C" fn create_cq(
    context: *mut ibv_context,
    entries: c_int,
    owner: *mut c_void,
    channel: *mut ibv_comp_channel,
    _vector: c_int,
) -> *mut ibv_cq {
    let handle = Handle::of(context);
    let create = |world: &mut World, id| -> Verdict<*mut ibv_cq> {
        let id = world.create_completions(id, entries as usize, id_of(channel))?;
        let queue = Handle::make(ibv_cq { context }, &handle.shared, id);
        world.completion_queues[id].names = (queue as usize, owner as usize);
        Ok(queue)
    };
    handle.call(create).unwrap_or(null_mut())
}

unsafe extern "C" fn get_cq_event(
    channel: *mut ibv_comp_channel,
    queue: *mut *mut ibv_cq,
    owner: *mut *mut c_void,
) -> c_int {
    Handle::of(channel).call(World::take_completion_event).map_or(-1, |names| {
        (*queue, *owner) = (names.0 as _, names.1 as _);
        0
    })
}

unsafe extern "C" fn ack_cq_events(queue: *mut ibv_cq, events: c_uint) {
    Handle::of(queue).status(|world, id| world.acknowledge(id, events));
}

unsafe extern "C" fn create_srq(pd: *mut ibv_pd, wanted: *mut ibv_srq_init_attr) -> *mut ibv_srq {
    let (ibv_srq_attr { max_wr, max_sge, .. }, context) = ((*wanted).attr, (*pd).context);
    Handle::of(pd).create(|world, id| Ok((world.create_receives(id, max_wr, max_sge)?, ibv_srq { context })))
}

unsafe extern "C" fn create_qp(pd: *mut ibv_pd, wanted: *mut ibv_qp_init_attr) -> *mut ibv_qp {
    let completions = [(*wanted).send_cq, (*wanted).recv_cq].map(|queue| Handle::of(queue).id);
    Handle::of(pd).create(|world, domain| {
        let id = world.create_queue_pair(domain, &*wanted, completions, id_of((*wanted).srq))?;
        Ok((
            id,
            ibv_qp {
                context: (*pd).context,
                _parts: [0; 5],
                handle: 0,
                qp_num: world.queue_pairs[id].number,
            },
        ))
    })
}

unsafe extern "C" fn modify_qp(pair: *mut ibv_qp, wanted: *mut ibv_qp_attr, mask: c_int) -> c_int {
    Handle::of(pair).status(|world, id| world.modify(id, &*wanted, mask))
}

unsafe extern "C" fn create_ah(pd: *mut ibv_pd, address: *mut ibv_ah_attr) -> *mut ibv_ah {
    let context = (*pd).context;
    Handle::of(pd).create(|world, id| Ok((world.create_address(id, &*address)?, ibv_ah { context })))
}

unsafe extern "C" fn query_qp_data_in_order(pair: *mut ibv_qp, opcode: c_uint, _flags: u32) -> c_int {
    let context = Handle::of((*pair).context);
    (opcode == IBV_WR_RDMA_WRITE && context.shared.world().device(context.id).writes_in_order).into()
}

extern "C" fn wc_status_str(status: c_uint) -> *const c_char {
    match status {
        IBV_WC_RETRY_EXC_ERR => c"transport retry counter exceeded",
        IBV_WC_REM_ACCESS_ERR => c"remote access error",
        _ => c"another error",
    }
    .as_ptr()
}

extern "C" fn event_type_str(event: c_uint) -> *const c_char {
    if event == IBV_EVENT_DEVICE_FATAL { c"local catastrophic error" } else { c"another event" }.as_ptr()
}

extern "C" fn port_state_str(state: c_uint) -> *const c_char {
    if state == IBV_PORT_ACTIVE { c"active" } else { c"down" }.as_ptr()
}
