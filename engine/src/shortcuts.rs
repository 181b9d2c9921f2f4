//! Sends and receives where nothing is unusual. Each gives `None`, having done nothing, in any other case.

use std::ptr::NonNull;

use weft_datatype::Buffer;
use weft_pmi::ProcessId;
use weft_pml::Envelope;

use crate::{ANY_SOURCE, ANY_TAG, CommId, Engine, Partner, RequestId};

impl Engine {
    #[inline(always)]
    fn plain_destination(&self, to: Partner) -> Option<(ProcessId, Envelope)> {
        let comm = self.comms.usable(to.comm).filter(|_| to.tag >= 0)?;
        let envelope = Envelope { context: comm.context(), source: comm.rank() as i32, tag: to.tag };
        Some((comm.peers().leading_process(to.rank as u32)?, envelope))
    }

    #[inline(always)]
    pub fn send_tiny(&mut self, to: Partner, data: &[u8]) -> Option<()> {
        let (process, envelope) = self.plain_destination(to)?;
        self.pml.send_tiny(process, envelope, data).map(drop)
    }

    #[inline(always)]
    pub fn isend_tiny(&mut self, to: Partner, data: &[u8]) -> Option<RequestId> {
        let (process, envelope) = self.plain_destination(to)?;
        self.pml.start_tiny(process, envelope, data, CommId::NULL.to_bits()).map(RequestId::plain)
    }

    /// # Safety
    /// `room` must stay writable until the receive is complete.
    #[inline(always)]
    pub unsafe fn irecv_dense(&mut self, from: Partner, room: NonNull<[u8]>) -> Option<RequestId> {
        let comm = self.comms.usable_mut(from.comm)?;
        let has_source = (from.rank as u32) < comm.peers().size() || from.rank == ANY_SOURCE;
        if !has_source || (from.tag < 0 && from.tag != ANY_TAG) {
            return None;
        }
        let wanted = Envelope { context: comm.context(), source: from.rank, tag: from.tag };
        // SAFETY: the caller's promise.
        let buffer = || unsafe { Buffer::contiguous(room.as_ptr().cast(), room.len()) };
        let key = self.pml.post_plainly(wanted, buffer, from.comm.to_bits())?;
        comm.hold();
        Some(RequestId::plain(key))
    }
}
