//! One enabled endpoint, with the objects that it needs, closed in the right order.

use std::ffi::{CString, c_int};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};

use super::library::Library;
use super::provider::Info;
use super::sys::*;

const NAME_BYTES: usize = 256;

pub struct Endpoint {
    pub library: &'static Library,
    pub fabric: *mut fid_fabric,
    pub domain: *mut fid_domain,
    pub av: *mut fid_av,
    pub cq: *mut fid_cq,
    pub ep: *mut fid_ep,
    pub regions: Vec<*mut fid_mr>,
    pub wait_fd: Option<RawFd>,
    pub name: Vec<u8>,
}

pub struct Wishes {
    /// How many peers there may be.
    pub peers: usize,
    /// With multi-receive, the room below which a buffer comes back.
    pub least_room: Option<usize>,
    pub name: Option<CString>,
}

/// The call that failed, and libfabric's negative error number.
pub struct Refusal {
    pub call: &'static str,
    pub code: c_int,
}

fn check(call: &'static str, code: c_int) -> Result<(), Refusal> {
    if code < 0 { Err(Refusal { call, code }) } else { Ok(()) }
}

impl Endpoint {
    pub fn open(library: &'static Library, info: &Info, wishes: &Wishes) -> Result<Endpoint, Refusal> {
        let mut this = Endpoint {
            library,
            fabric: null_mut(),
            domain: null_mut(),
            av: null_mut(),
            cq: null_mut(),
            ep: null_mut(),
            regions: Vec::new(),
            wait_fd: None,
            name: vec![0; NAME_BYTES],
        };
        let (_, domain, _, tx, rx) = info.get();
        let mut av = fi_av_attr {
            r#type: domain.av_type,
            rx_ctx_bits: 0,
            count: wishes.peers,
            ep_per_node: 0,
            name: null(),
            map_addr: null_mut(),
            flags: 0,
        };
        // SAFETY: each object is used only after its opening succeeded, with arguments as the manual has them.
        unsafe {
            check("fi_fabric", (library.fabric)((*info.raw).fabric_attr, &mut this.fabric, null_mut()))?;
            check("fi_domain", fi!(this.fabric, ops => domain(info.raw, &mut this.domain, null_mut())))?;
            check("fi_av_open", fi!(this.domain, ops => av_open(&mut av, &mut this.av, null_mut())))?;
            this.open_queue(tx.size.saturating_add(rx.size).min(8192))?;
            check("fi_endpoint", fi!(this.domain, ops => endpoint(info.raw, &mut this.ep, null_mut())))?;
            if let Some(name) = &wishes.name {
                check("fi_setname", fi!(this.ep, cm => setname(name.as_ptr(), name.count_bytes() + 1)))?;
            }
            if let Some(room) = &wishes.least_room {
                let code = fi!(this.ep, ops => setopt(FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, room, size_of_val(room)));
                check("fi_setopt", code)?;
            }
            check("fi_ep_bind", fi!(this.ep, fid.ops => bind(this.av.cast(), 0)))?;
            check("fi_ep_bind", fi!(this.ep, fid.ops => bind(this.cq.cast(), FI_SEND | FI_RECV)))?;
            check("fi_enable", fi!(this.ep, fid.ops => control(FI_ENABLE, null_mut())))?;
            let mut length = NAME_BYTES;
            check("fi_getname", fi!(this.ep, cm => getname(this.name.as_mut_ptr(), &mut length)))?;
            this.name.truncate(length);
        }
        Ok(this)
    }

    /// With a descriptor to sleep on, if the provider has one.
    ///
    /// # Safety
    /// The domain must be open.
    unsafe fn open_queue(&mut self, size: usize) -> Result<(), Refusal> {
        let mut open = |wait_obj| {
            let (format, wait_set) = (FI_CQ_FORMAT_DATA, null_mut());
            let mut attr =
                fi_cq_attr { size, flags: 0, format, wait_obj, signaling_vector: 0, wait_cond: 0, wait_set };
            // SAFETY: the domain is open.
            unsafe { fi!(self.domain, ops => cq_open(&mut attr, &mut self.cq, null_mut())) }
        };
        if open(FI_WAIT_FD) != 0 {
            return check("fi_cq_open", open(FI_WAIT_NONE));
        }
        let mut fd: c_int = -1;
        // SAFETY: the queue is open, and this kind of wait object is an `int`.
        let code = unsafe { fi!(self.cq, fid.ops => control(FI_GETWAIT, (&raw mut fd).cast())) };
        self.wait_fd = (code == 0).then_some(fd);
        Ok(())
    }
}

/// # Safety
/// `object` is null, or an open libfabric object that is not used again.
pub unsafe fn close(object: *mut fid) {
    if !object.is_null() {
        // SAFETY: as the caller promises.
        unsafe { fi!(object, ops => close()) };
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let regions = self.regions.iter().map(|region| region.cast());
        let rest = [self.cq.cast(), self.av.cast(), self.domain.cast(), self.fabric.cast()];
        // SAFETY: each is null or open, and is closed after all that depend on it.
        [self.ep.cast()].into_iter().chain(regions).chain(rest).for_each(|object| unsafe { close(object) });
    }
}
