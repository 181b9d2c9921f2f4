//! The library's objects, each destroyed after those that were made from it.

use std::ffi::{CStr, c_int, c_uint};
use std::io;
use std::ops::Range;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use super::sys::*;

/// Owns an object of the library.
pub struct Owned<T> {
    raw: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs' objects may be used from any thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// `raw` is what a call has just returned, and `destroy` is that call's opposite.
    pub unsafe fn new(raw: *mut T, destroy: unsafe extern "C" fn(*mut T) -> c_int) -> io::Result<Owned<T>> {
        Ok(Owned { raw: NonNull::new(raw).ok_or_else(io::Error::last_os_error)?, destroy })
    }

    #[inline(always)]
    pub fn raw(&self) -> *mut T {
        self.raw.as_ptr()
    }

    #[inline(always)]
    pub fn fields(&self) -> &T {
        // SAFETY: the object is alive, and the fields that are declared never change.
        unsafe { self.raw.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the owners of objects keep those that they were made from.
        unsafe { (self.destroy)(self.raw()) };
    }
}

/// For the calls that return an error number.
#[inline(always)]
pub fn outcome(code: c_int) -> io::Result<()> {
    match code {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        _ => Err(io::Error::from_raw_os_error(code.abs())),
    }
}

/// An open device, with its one protection domain.
pub struct Device {
    pub domain: Owned<ibv_pd>,
    context: Owned<ibv_context>,
    pub api: &'static Api,
    pub name: String,
    pub sysfs: PathBuf,
    pub limits: ibv_device_attr,
}

impl Device {
    /// The name of each InfiniBand or RoCE device, and the device if it is `wanted`.
    pub fn open_all(
        api: &'static Api,
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<(String, Option<io::Result<Device>>)> {
        let mut count = 0;
        // SAFETY: the list has `count` devices, which are used only until it is freed.
        unsafe {
            let Some(list) = NonNull::new((api.get_device_list)(&mut count)) else { return Vec::new() };
            let listed = std::slice::from_raw_parts(list.as_ptr(), count as usize).iter();
            let devices = listed.filter(|&&raw| (*raw).transport_type == IBV_TRANSPORT_IB).map(|&raw| {
                let [name, sysfs] = [(*raw).name.as_ptr(), (*raw).ibdev_path.as_ptr()]
                    .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
                let device = wanted(&name).then(|| Device::open(api, raw, name.clone(), sysfs.into()));
                (name, device)
            });
            let devices = devices.collect();
            (api.free_device_list)(list.as_ptr());
            devices
        }
    }

    /// # Safety
    /// `raw` must be in a device list that is not freed.
    unsafe fn open(
        api: &'static Api,
        raw: *mut ibv_device,
        name: String,
        sysfs: PathBuf,
    ) -> io::Result<Device> {
        let mut limits = ibv_device_attr::ZERO;
        // SAFETY: each object is used only after its making succeeded.
        unsafe {
            let context = Owned::new((api.open_device)(raw), api.close_device)?;
            outcome((api.query_device)(context.raw(), &mut limits))?;
            weft_os::descriptors::make_nonblocking(context.fields().async_fd)?;
            let domain = Owned::new((api.alloc_pd)(context.raw()), api.dealloc_pd)?;
            Ok(Device { domain, context, api, name, sysfs, limits })
        }
    }

    #[inline(always)]
    pub fn operations(&self) -> &ibv_context_ops {
        &self.context.fields().ops
    }

    pub fn port(&self, number: u8) -> io::Result<ibv_port_attr> {
        let mut port = ibv_port_attr::ZERO;
        // SAFETY: the device is open.
        outcome(unsafe { (self.api.query_port)(self.context.raw(), number, &mut port) })?;
        Ok(port)
    }

    /// The GIDs of all its ports.
    pub fn gids(&self) -> io::Result<Vec<ibv_gid_entry>> {
        let lengths =
            (1..=self.limits.phys_port_cnt).map(|number| Ok(self.port(number)?.gid_tbl_len as usize));
        let mut table = vec![ibv_gid_entry::ZERO; lengths.sum::<io::Result<usize>>()?];
        let (context, entry_bytes) = (self.context.raw(), size_of::<ibv_gid_entry>());
        // SAFETY: the table has room for that many entries.
        let count =
            unsafe { (self.api.query_gid_table)(context, table.as_mut_ptr(), table.len(), 0, entry_bytes) };
        table.truncate(count.try_into().map_err(|_| io::Error::from_raw_os_error(-count as c_int))?);
        Ok(table)
    }

    pub fn partition_index(&self, port: u8, key: u16) -> Option<u16> {
        // SAFETY: the device is open.
        unsafe { (self.api.get_pkey_index)(self.context.raw(), port, key.to_be()) }.try_into().ok()
    }

    pub fn event_descriptor(&self) -> RawFd {
        self.context.fields().async_fd
    }

    /// The kind of the next event that concerns no work request.
    pub fn next_event(&self) -> Option<c_uint> {
        let mut event = ibv_async_event::ZERO;
        // SAFETY: the device is open, and only an event that came is acknowledged.
        unsafe {
            outcome((self.api.get_async_event)(self.context.raw(), &mut event)).ok()?;
            (self.api.ack_async_event)(&mut event);
        }
        Some(event.event_type)
    }
}

/// Registered memory. Work requests name it by its own addresses.
pub struct Region {
    raw: Owned<ibv_mr>,
    _device: Arc<Device>,
}

impl Region {
    pub fn new(device: &Arc<Device>, range: Range<usize>, access: c_uint) -> io::Result<Region> {
        let (api, domain) = (device.api, device.domain.raw());
        // SAFETY: registering touches no memory; whoever posts a request or gives out a key vouches for it.
        let raw = unsafe {
            Owned::new(
                (api.reg_mr)(domain, range.start as _, range.len(), range.start as u64, access),
                api.dereg_mr,
            )
        };
        Ok(Region { raw: raw?, _device: device.clone() })
    }

    pub fn local_key(&self) -> u32 {
        self.raw.fields().lkey
    }

    pub fn remote_key(&self) -> u32 {
        self.raw.fields().rkey
    }
}

/// A descriptor that becomes readable when an armed completion queue gets an entry.
pub struct Channel {
    raw: Owned<ibv_comp_channel>,
    device: Arc<Device>,
}

impl Channel {
    pub fn new(device: &Arc<Device>) -> io::Result<Arc<Channel>> {
        let api = device.api;
        // SAFETY: the device is open.
        let raw =
            unsafe { Owned::new((api.create_comp_channel)(device.context.raw()), api.destroy_comp_channel) }?;
        weft_os::descriptors::make_nonblocking(raw.fields().fd)?;
        Ok(Arc::new(Channel { raw, device: device.clone() }))
    }

    pub fn descriptor(&self) -> RawFd {
        self.raw.fields().fd
    }

    /// Takes the notices that have come, so that the descriptor is quiet again.
    pub fn clear(&self) {
        let (api, mut queue, mut context) = (self.device.api, null_mut(), null_mut());
        // SAFETY: the channel is open, and each notice is acknowledged to the queue that it names.
        unsafe {
            while (api.get_cq_event)(self.raw.raw(), &mut queue, &mut context) == 0 {
                (api.ack_cq_events)(queue, 1);
            }
        }
    }
}

pub struct CompletionQueue {
    pub raw: Owned<ibv_cq>,
    poll: unsafe extern "C" fn(*mut ibv_cq, c_int, *mut ibv_wc) -> c_int,
    channel: Arc<Channel>,
}

impl CompletionQueue {
    pub fn new(channel: &Arc<Channel>, entries: usize) -> io::Result<Arc<CompletionQueue>> {
        let Device { api, context, .. } = &*channel.device;
        // SAFETY: the device and the channel are open.
        let raw = unsafe {
            let raw = (api.create_cq)(context.raw(), entries as c_int, null_mut(), channel.raw.raw(), 0);
            Owned::new(raw, api.destroy_cq)
        };
        let poll = channel.device.operations().poll_cq;
        Ok(Arc::new(CompletionQueue { raw: raw?, poll, channel: channel.clone() }))
    }

    /// Returns how many entries it filled in. A queue that is broken also raises an event.
    #[inline(always)]
    pub fn poll(&self, entries: &mut [ibv_wc]) -> usize {
        // SAFETY: there is room for that many entries.
        unsafe { (self.poll)(self.raw.raw(), entries.len() as c_int, entries.as_mut_ptr()) }
            .try_into()
            .unwrap_or(0)
    }

    /// Asks for one notice on the channel, of the next entry. Earlier ones bring none.
    pub fn arm(&self) -> io::Result<()> {
        // SAFETY: the queue is open.
        outcome(unsafe { (self.channel.device.operations().req_notify_cq)(self.raw.raw(), 0) })
    }
}

pub struct SharedQueue {
    pub raw: Owned<ibv_srq>,
    device: Arc<Device>,
}

impl SharedQueue {
    pub fn new(device: &Arc<Device>, entries: usize) -> io::Result<Arc<SharedQueue>> {
        let attr = ibv_srq_attr { max_wr: entries as u32, max_sge: 1, srq_limit: 0 };
        let (api, mut wishes) = (device.api, ibv_srq_init_attr { attr, ..Zeroed::ZERO });
        // SAFETY: the device is open.
        let raw = unsafe { Owned::new((api.create_srq)(device.domain.raw(), &mut wishes), api.destroy_srq) }?;
        Ok(Arc::new(SharedQueue { raw, device: device.clone() }))
    }

    /// # Safety
    /// The requests must be a valid chain, and their memory the device's until they complete.
    pub unsafe fn post(&self, first: *mut ibv_recv_wr) -> io::Result<()> {
        // SAFETY: as the caller promises.
        outcome(unsafe { (self.device.operations().post_srq_recv)(self.raw.raw(), first, &mut null_mut()) })
    }
}

/// The way to one remote port, for datagrams.
pub struct AddressHandle {
    pub raw: Owned<ibv_ah>,
    _device: Arc<Device>,
}

impl AddressHandle {
    pub fn new(device: &Arc<Device>, mut way: ibv_ah_attr) -> io::Result<AddressHandle> {
        let api = device.api;
        // SAFETY: the device is open.
        let raw = unsafe { Owned::new((api.create_ah)(device.domain.raw(), &mut way), api.destroy_ah) }?;
        Ok(AddressHandle { raw, _device: device.clone() })
    }
}
