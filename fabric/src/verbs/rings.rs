//! Rings into which busy peers write their small frames directly.
//!
//! A frame lies at the end of its slot, and its last byte tells the lap. Where the device promises that
//! this byte lands last, the reader polls it. Elsewhere each write carries an immediate, and so brings a
//! completion. The reader answers with single bytes, which cannot tear: how far it has read, and that
//! it is about to sleep, since a plain write wakes nobody.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU8, Ordering};

use serde::{Deserialize, Serialize};
use weft_os::copy::copy_tiny;

use super::Verbs;
use super::buffers::Pinned;
use super::connection::{Connection, RING_GRANT, WAKE_UP, write_head};
use super::rail::Rail;
use super::send_queue::{Duty, Order, Outlet};
use super::sys::*;
use crate::{Frame, TINY_BYTES, Word};

const SLOTS: u32 = 256;
const SLOT_BYTES: usize = 256;

/// The reader tells its progress in batches of this many slots.
const BATCH_SLOTS: u32 = 64;

/// A peer gets a ring once it has sent this many frames that would have fitted.
const BUSY_ARRIVALS: u32 = 64;

/// The places of the reader's two bytes at the writer.
const BATCHES_READ: usize = 0;
const SLEEPS: usize = 1;
pub const FEEDBACK_BYTES: usize = 2;

/// The payload's length, the head's in words, and the lap.
const TRAILER_BYTES: usize = 3;

#[inline(always)]
const fn written_bytes(frame_bytes: usize) -> usize {
    (frame_bytes + TRAILER_BYTES + size_of::<Word>() - 1) & !(size_of::<Word>() - 1)
}

const MOST_TINY_BYTES: u8 = TINY_BYTES as u8;
const TINY_HEAD_BYTES: usize = size_of::<[Word; 3]>();
const TINY_WRITE_BYTES: usize = written_bytes(TINY_HEAD_BYTES + TINY_BYTES);

/// Where the slot of the frame with this number ends.
#[inline(always)]
fn slot_end(number: u32) -> usize {
    (number % SLOTS + 1) as usize * SLOT_BYTES
}

/// Fresh memory is of lap 0.
#[inline(always)]
fn lap(number: u32) -> u8 {
    ((number / SLOTS) as u8).wrapping_add(1)
}

#[derive(Serialize, Deserialize)]
struct Grant {
    address: u64,
    key: u32,
    is_polled: bool,
}

pub struct RingWriter {
    order: Order,
    written: u32,
    /// In the rail's memory, which outlives its connections.
    feedback: &'static [AtomicU8; FEEDBACK_BYTES],
    sleeps_answered: u8,
    /// What a tiny frame's request has in common with the next, and its bytes.
    tiny: (ibv_send_wr, ibv_sge, [u8; TINY_WRITE_BYTES]),
}

pub enum Written {
    No,
    Quietly,
    /// The device refused it, or else the reader must be woken.
    With {
        refusal: c_int,
    },
}

impl Rail {
    fn feedback(&self) -> &Pinned {
        &self.landing.as_ref().expect("a rail with a queue pair has a landing").feedback
    }

    pub fn feedback_target(&self, index: u32) -> RdmaTarget {
        self.feedback().target(index as usize * FEEDBACK_BYTES)
    }
}

impl Connection {
    /// Writes a tiny frame into the ring, if [`Connection::prepare_tiny_writes`] has made room for it.
    #[inline(always)]
    pub fn write_tiny(&mut self, head: [u64; 3], payload: &[u8]) -> Written {
        if payload.len() > TINY_BYTES || !self.first.take_quiet_slot() {
            return Written::No;
        }
        let ring = self.ring_there.as_mut().expect("slots are set aside only for a ring");
        let ((request, memory, out), bytes) =
            (&mut ring.tiny, written_bytes(TINY_HEAD_BYTES + payload.len()));
        out[bytes - TRAILER_BYTES..bytes].copy_from_slice(&[payload.len() as u8, 3, lap(ring.written)]);
        copy_tiny(&mut write_head(out, &head)[..payload.len()], payload);
        memory.length = bytes as u32;
        // SAFETY: a ring's order is a write, and inline data is read before the call returns.
        let refusal = unsafe {
            request.wr.rdma.remote_addr =
                ring.order.target.rdma.remote_addr + (slot_end(ring.written) - bytes) as u64;
            ring.written = ring.written.wrapping_add(1);
            self.first.queue_pair.post(request)
        };
        if refusal == 0 && !ring.must_wake() { Written::Quietly } else { Written::With { refusal } }
    }

    pub fn prepare_tiny_writes(&mut self, outlet: &Outlet) {
        let Some(ring) =
            self.ring_there.as_mut().filter(|_| self.first.queue_pair.inline_bytes >= TINY_WRITE_BYTES)
        else {
            return;
        };
        self.first.set_aside_quiet_slots(outlet, ring.room());
        let (request, memory, out) = &mut ring.tiny;
        memory.addr = out.as_ptr() as u64;
        request.sg_list = memory;
    }

    /// Sends a frame that fits inline, into the ring if that has room. False if it does not go.
    #[inline(always)]
    pub fn send_small(
        &mut self,
        outlet: &mut Outlet,
        head: &[u64],
        payload_bytes: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let frame_bytes = size_of_val(head) + payload_bytes;
        let bytes = written_bytes(frame_bytes);
        // The second slot is for a wake-up.
        if bytes > self.first.queue_pair.inline_bytes || self.first.room(outlet) < 2 {
            return false;
        }
        let mut order = self.order(head.len() as u8);
        let (mut trailer, mut sent_bytes) = ([payload_bytes as u8, head.len() as u8, 0], frame_bytes);
        if let Some(ring) = self.ring_there.as_mut().filter(|ring| ring.room() > 0) {
            (order, trailer[2], sent_bytes) = (ring.order, lap(ring.written), bytes);
            // SAFETY: a ring's order is a write.
            unsafe { order.target.rdma.remote_addr += (slot_end(ring.written) - bytes) as u64 };
            ring.written = ring.written.wrapping_add(1);
        }
        let out = &mut outlet.scratch[..bytes];
        out[bytes - TRAILER_BYTES..].copy_from_slice(&trailer);
        fill(write_head(&mut out[..frame_bytes], head));
        self.first.send_inline(outlet, order, sent_bytes, |_| {});
        if self.ring_there.as_ref().is_some_and(RingWriter::must_wake) {
            self.wake_reader(outlet);
        }
        true
    }

    #[cold]
    pub fn wake_reader(&mut self, outlet: &mut Outlet) {
        let (order, Some(ring)) = (self.order(WAKE_UP), &mut self.ring_there) else { return };
        let sleeps = ring.sleeps();
        if self.first.send(outlet, order, 0, |_| {}) {
            ring.sleeps_answered = sleeps;
        }
    }

    fn tell_writer(&mut self, outlet: &mut Outlet, place: usize, value: u8, duty: Duty) -> bool {
        let rdma =
            RdmaTarget { remote_addr: self.their_feedback.remote_addr + place as u64, ..self.their_feedback };
        let order = Order { duty, ..Order::new(IBV_WR_RDMA_WRITE, 0, Target { rdma }) };
        self.first.send(outlet, order, 1, |out| out[0] = value)
    }
}

impl RingWriter {
    #[inline(always)]
    fn room(&self) -> usize {
        let read = self.feedback[BATCHES_READ].load(Ordering::Acquire);
        let unread_batches = ((self.written / BATCH_SLOTS) as u8).wrapping_sub(read);
        SLOTS.saturating_sub(u32::from(unread_batches) * BATCH_SLOTS + self.written % BATCH_SLOTS) as usize
    }

    /// To be asked after a write, since a notice may come just before it.
    #[inline(always)]
    fn must_wake(&self) -> bool {
        self.sleeps() != self.sleeps_answered
    }

    #[inline(always)]
    fn sleeps(&self) -> u8 {
        self.feedback[SLEEPS].load(Ordering::Acquire)
    }
}

pub struct RingReader {
    memory: Pinned,
    pub rail: u8,
    read: u32,
    pub is_polled: bool,
    sleeps: u8,
    /// Whether the writer will send a wake-up after its next write.
    is_armed: bool,
    batches_told: u8,
}

impl RingReader {
    #[inline(always)]
    fn slot(&self) -> *mut [u8; SLOT_BYTES] {
        self.memory.start().wrapping_add(slot_end(self.read) - SLOT_BYTES).cast()
    }

    /// Only a ring that is polled may be asked.
    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        // SAFETY: the byte lies in the ring, and only the device writes it.
        unsafe { AtomicU8::from_ptr(&raw mut (*self.slot())[SLOT_BYTES - 1]) }.load(Ordering::Acquire)
            == lap(self.read)
    }

    /// The next frame, which must have landed; `None` if it makes no sense.
    #[inline(always)]
    pub fn frame(&self) -> Option<Frame<'_>> {
        // SAFETY: the writer leaves the slot alone until it is told that it has been read.
        let slot = unsafe { &*self.slot() };
        let [.., payload_bytes, head_words, _] = *slot;
        let (payload_bytes, head_bytes) =
            (usize::from(payload_bytes), usize::from(head_words) * size_of::<Word>());
        let frame = slot.get(SLOT_BYTES.checked_sub(written_bytes(head_bytes + payload_bytes))?..)?;
        let (head, rest) = frame.split_at_checked(head_bytes)?;
        Some(Frame { head: head.as_chunks().0, payload: rest.get(..payload_bytes)? })
    }

    /// As [`RingReader::frame`], if the frame is tiny.
    #[inline(always)]
    pub fn tiny_frame(&self) -> Option<(&[Word; 3], &[u8])> {
        // SAFETY: as for `frame`.
        let slot = unsafe { &*self.slot() };
        let [.., payload_bytes @ ..=MOST_TINY_BYTES, 3, _] = *slot else { return None };
        let payload_bytes = usize::from(payload_bytes);
        let start = SLOT_BYTES - written_bytes(TINY_HEAD_BYTES + payload_bytes);
        // SAFETY: a slot has room for any tiny frame.
        Some(unsafe {
            let frame = slot.as_ptr().add(start);
            (&*frame.cast(), std::slice::from_raw_parts(frame.add(TINY_HEAD_BYTES), payload_bytes))
        })
    }

    /// Frees the frame's slot, and returns whether it is time to tell the writer.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.read = self.read.wrapping_add(1);
        self.read.is_multiple_of(BATCH_SLOTS)
    }
}

impl Verbs {
    #[inline(always)]
    pub(super) fn ring(&mut self, link: u32) -> Option<&mut RingReader> {
        self.links.get_mut(link as usize)?.ring.as_deref_mut()
    }

    /// If there is no room for that, the writer's frames come the other way, and each tries again.
    #[cold]
    pub(super) fn tell_progress(&mut self, link: u32) -> Option<()> {
        let RingReader { read, batches_told, .. } = *self.ring(link)?;
        let batches = (read / BATCH_SLOTS) as u8;
        (batches != batches_told && self.has_room(link)).then_some(())?;
        let (connection, rail) = self.connected(link)?;
        connection.tell_writer(&mut rail.outlet, BATCHES_READ, batches, Duty::None).then_some(())?;
        self.ring(link)?.batches_told = batches;
        Some(())
    }

    /// For a frame that came through the shared queue.
    #[inline(always)]
    pub(super) fn count_arrival(&mut self, link: u32, bytes: usize) {
        if self.ring(link).is_some() {
            self.tell_progress(link);
        } else if let Some((connection, _)) = self.connected(link)
            && written_bytes(bytes) <= connection.first.queue_pair.inline_bytes
        {
            connection.small_arrivals = connection.small_arrivals.wrapping_add(1);
            if connection.small_arrivals.is_multiple_of(BUSY_ARRIVALS) {
                self.grant_ring(link);
            }
        }
    }

    #[cold]
    fn grant_ring(&mut self, link: u32) -> Option<()> {
        (self.ring_count < self.options.rings).then_some(())?;
        let (connection, rail) = self.connected(link)?;
        let memory =
            Pinned::new(&rail.port.device, SLOTS as usize * SLOT_BYTES, IBV_ACCESS_REMOTE_WRITE).ok()?;
        let RdmaTarget { remote_addr: address, rkey: key } = memory.target(0);
        let is_polled = connection.first.queue_pair.writes_land_in_order();
        let grant = postcard::to_stdvec(&Grant { address, key, is_polled }).ok()?;
        let order = connection.order(RING_GRANT);
        connection
            .first
            .send(&mut rail.outlet, order, grant.len(), |out| out.copy_from_slice(&grant))
            .then_some(())?;
        let rail = connection.first.rail;
        let ring =
            RingReader { memory, rail, read: 0, is_polled, sleeps: 0, is_armed: false, batches_told: 0 };
        self.links[link as usize].ring = Some(Box::new(ring));
        self.ring_count += 1;
        self.polled.extend(is_polled.then_some(link));
        Some(())
    }

    /// Handles a message about a ring. `None` if it makes no sense.
    #[cold]
    pub(super) fn hear_of_ring(&mut self, link: u32, what: u8, message: &[u8]) -> Option<()> {
        if what == WAKE_UP {
            self.ring(link)?.is_armed = false;
            return Some(());
        }
        let index = self.links.get(link as usize)?.index;
        let (connection, rail) = self.connected(link)?;
        let Grant { address, key, is_polled } = postcard::from_bytes(message).ok()?;
        let opcode = if is_polled { IBV_WR_RDMA_WRITE } else { IBV_WR_RDMA_WRITE_WITH_IMM };
        let order = Order::new(
            opcode,
            connection.their_link,
            Target { rdma: RdmaTarget { remote_addr: address, rkey: key } },
        );
        // SAFETY: the bytes lie in the rail's memory for them, which only the device writes.
        let feedback = unsafe { &*(rail.feedback_target(index).remote_addr as *const _) };
        let (imm_data, wr) = (order.immediate, order.target);
        let request =
            ibv_send_wr { opcode, imm_data, wr, num_sge: 1, send_flags: IBV_SEND_INLINE, ..Zeroed::ZERO };
        let tiny = (request, ibv_sge::ZERO, [0; TINY_WRITE_BYTES]);
        connection.ring_there = Some(RingWriter { order, written: 0, feedback, sleeps_answered: 0, tiny });
        Some(())
    }

    /// Asks the writers of polled rings for a wake-up with their next frame, and returns whether all have been asked.
    pub(super) fn announce_sleep(&mut self) -> bool {
        (0..self.polled.len()).filter(|&nth| self.ask_for_wake_up(self.polled[nth]).is_none()).count() == 0
    }

    fn ask_for_wake_up(&mut self, link: u32) -> Option<()> {
        let RingReader { sleeps, is_armed: false, .. } = *self.ring(link)? else { return Some(()) };
        let ((connection, rail), sleeps) = (self.connected(link)?, sleeps.wrapping_add(1));
        connection.tell_writer(&mut rail.outlet, SLEEPS, sleeps, Duty::SleepNotice).then_some(())?;
        self.notices_under_way += 1;
        let ring = self.ring(link)?;
        (ring.sleeps, ring.is_armed) = (sleeps, true);
        Some(())
    }
}
