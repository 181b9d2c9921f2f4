//! The transport's own registered memory: buffers to receive into, and to send from.

use std::ffi::c_uint;
use std::io;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use weft_os::pages::Pages;

use super::Problem;
use super::objects::{Device, Region};
use super::send_queue::Owner;
use super::sys::*;

/// Zeroed pages that stay registered. Devices write them in strict order.
pub struct Pinned {
    region: Region,
    pages: Pages,
}

impl Pinned {
    pub fn new(device: &Arc<Device>, bytes: usize, remote_access: c_uint) -> Result<Pinned, Problem> {
        let pin = || {
            let pages = Pages::private(bytes, 1)?;
            let start = pages.addresses().start;
            Ok(Pinned {
                region: Region::new(device, start..start + bytes, IBV_ACCESS_LOCAL_WRITE | remote_access)?,
                pages,
            })
        };
        pin().map_err(|cause| Problem::of(device, &format!("pin {bytes} bytes"), cause))
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.pages.addresses().start as *mut u8
    }

    pub fn piece(&self, offset: usize, bytes: usize) -> ibv_sge {
        ibv_sge {
            addr: (self.start() as usize + offset) as u64,
            length: bytes as u32,
            lkey: self.region.local_key(),
        }
    }

    /// How a peer names the memory from `offset` on.
    pub fn target(&self, offset: usize) -> RdmaTarget {
        RdmaTarget { remote_addr: self.piece(offset, 0).addr, rkey: self.region.remote_key() }
    }
}

/// A completion's id is the address of its slot.
struct Slot {
    request: ibv_recv_wr,
    memory: ibv_sge,
}

/// Buffers that are posted to one receive queue. Those that have been read go back in batches.
pub struct Receives {
    slots: NonNull<[Slot]>,
    /// A chain of those that are not posted, and how many it lacks to be a batch.
    spent: *mut ibv_recv_wr,
    lacking: isize,
    _memory: Pinned,
}

// SAFETY: the pointers lead only into what the structure owns.
unsafe impl Send for Receives {}

impl Drop for Receives {
    fn drop(&mut self) {
        // SAFETY: the slots came from a box.
        drop(unsafe { Box::from_raw(self.slots.as_ptr()) });
    }
}

impl Receives {
    const BATCHES: usize = 8;

    /// None is posted yet.
    pub fn new(device: &Arc<Device>, count: usize, bytes: usize) -> Result<Receives, Problem> {
        let stride = bytes.next_multiple_of(64);
        let memory = Pinned::new(device, count * stride, 0)?;
        let slot = |nth| Slot { request: ibv_recv_wr::ZERO, memory: memory.piece(nth * stride, bytes) };
        let slots = NonNull::from(Box::leak((0..count).map(slot).collect::<Box<[_]>>()));
        let mut this = Receives { slots, spent: null_mut(), lacking: 0, _memory: memory };
        for nth in (0..count).rev() {
            // SAFETY: it is one of the slots, none of which is posted.
            unsafe {
                let slot = slots.cast::<Slot>().as_ptr().add(nth);
                let (wr_id, sg_list) = (slot as u64, &raw mut (*slot).memory);
                (*slot).request = ibv_recv_wr { wr_id, next: null_mut(), sg_list, num_sge: 1 };
                this.give_back(wr_id);
            }
        }
        Ok(this)
    }

    pub fn owns(&self, id: u64) -> bool {
        id.wrapping_sub(self.slots.addr().get() as u64) < (self.slots.len() * size_of::<Slot>()) as u64
    }

    /// The part of its buffer that a receive has filled.
    ///
    /// # Safety
    /// `done` must be a successful receive, whose buffer has not been given back.
    #[inline(always)]
    pub unsafe fn filled(done: &ibv_wc) -> ibv_sge {
        // SAFETY: its id is the address of a slot.
        ibv_sge { length: done.byte_len, ..unsafe { (*(done.wr_id as *const Slot)).memory } }
    }

    /// # Safety
    /// As for [`Receives::filled`], for as long as the bytes are used.
    #[inline(always)]
    pub unsafe fn contents<'a>(done: &ibv_wc) -> &'a mut [u8] {
        // SAFETY: the device is done with the buffer, and wrote no more than fits.
        unsafe {
            std::slice::from_raw_parts_mut(Receives::filled(done).addr as *mut u8, done.byte_len as usize)
        }
    }

    /// Returns whether a batch is ready to be posted.
    ///
    /// # Safety
    /// `id` must be that of a completion of this queue, and be given back once.
    #[inline(always)]
    pub unsafe fn give_back(&mut self, id: u64) -> bool {
        // SAFETY: it is the address of a slot that is not posted.
        let request = unsafe { &mut (*(id as *mut Slot)).request };
        request.next = std::mem::replace(&mut self.spent, request);
        self.lacking -= 1;
        self.lacking <= 0
    }

    /// Hands `post` the chain of buffers that are not posted. There must be some.
    pub fn post(&mut self, post: impl FnOnce(*mut ibv_recv_wr) -> io::Result<()>) -> io::Result<()> {
        self.lacking = (self.slots.len() / Self::BATCHES) as isize;
        post(std::mem::replace(&mut self.spent, null_mut()))
    }
}

/// Buffers for what is too long to send inline. They are made as needed.
pub struct Staging {
    blocks: Vec<Pinned>,
    spare: Vec<u16>,
    /// For each buffer, who has it.
    borrowers: Vec<Option<Owner>>,
    buffer_bytes: usize,
    most_buffers: usize,
}

impl Staging {
    const BUFFERS_PER_BLOCK: usize = 4;

    /// The first block is made at once, so that there is always a way to send.
    pub fn new(device: &Arc<Device>, buffer_bytes: usize, most_buffers: usize) -> Result<Staging, Problem> {
        let mut this = Staging {
            blocks: Vec::new(),
            spare: Vec::new(),
            borrowers: Vec::new(),
            buffer_bytes,
            most_buffers,
        };
        this.grow(device)?;
        Ok(this)
    }

    fn count(&self) -> usize {
        self.blocks.len() * Self::BUFFERS_PER_BLOCK
    }

    fn grow(&mut self, device: &Arc<Device>) -> Result<(), Problem> {
        let first = self.count() as u16;
        self.blocks.push(Pinned::new(device, self.buffer_bytes * Self::BUFFERS_PER_BLOCK, 0)?);
        self.spare.extend(first..self.count() as u16);
        self.borrowers.resize(self.count(), None);
        Ok(())
    }

    /// Has `fill` write `bytes` into a free buffer, and returns the buffer's number and those bytes.
    pub fn load(
        &mut self,
        device: &Arc<Device>,
        borrower: Owner,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<(u16, ibv_sge)> {
        assert!(bytes <= self.buffer_bytes, "a frame fits the transport's limits");
        if self.spare.is_empty() && self.count() < self.most_buffers && self.grow(device).is_err() {
            // At the limit on locked memory, the buffers that exist will have to do.
            self.most_buffers = 0;
        }
        // A peer that makes no calls keeps what is sent to it, so the last quarter goes one to each.
        let is_scarce = 4 * (self.count() - self.spare.len()) >= 3 * self.count().max(self.most_buffers);
        if is_scarce && self.borrowers.contains(&Some(borrower)) {
            return None;
        }
        let number = self.spare.pop()?;
        self.borrowers[usize::from(number)] = Some(borrower);
        let (block, nth) =
            (usize::from(number) / Self::BUFFERS_PER_BLOCK, usize::from(number) % Self::BUFFERS_PER_BLOCK);
        let piece = self.blocks[block].piece(nth * self.buffer_bytes, bytes);
        // SAFETY: the buffer was spare, and the bytes fit it.
        fill(unsafe { std::slice::from_raw_parts_mut(piece.addr as *mut u8, bytes) });
        Some((number, piece))
    }

    pub fn give_back(&mut self, number: u16) {
        self.borrowers[usize::from(number)] = None;
        self.spare.push(number);
    }
}
