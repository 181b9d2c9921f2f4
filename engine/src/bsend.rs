//! Buffered sends.
//!
//! The attached buffer only sets how much may be pending. The copies are on the heap, where no
//! fragmentation can fail a send that the standard's model lets through.

use std::collections::VecDeque;

use weft_datatype::Buffer;
use weft_pmi::ProcessId;
use weft_pml::{Envelope, Mode, RequestKey};

use crate::requests::Compound;
use crate::{Engine, Guard, RequestId, Result, error};

/// What the user attached, to be given back as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Memory { address: usize, bytes: usize },
    Automatic,
}

struct Pending {
    serial: u64,
    send: RequestKey,
    copy: Staged,
}

#[derive(Default)]
pub(crate) struct Bsend {
    attached: Option<Attachment>,
    pending: VecDeque<Pending>,
    pending_bytes: usize,
    sends: u64,
}

/// A packed copy of a user's buffer.
pub(crate) struct Staged(Vec<u8>);

impl Staged {
    pub fn of(data: &Buffer) -> Result<Staged> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(data.len())
            .map_err(|_| error!(NoMem, "cannot allocate {} bytes for a copy of the message", data.len()))?;
        copy.resize(data.len(), 0);
        data.pack(0, &mut copy);
        Ok(Staged(copy))
    }

    /// # Safety
    /// The copy must be kept until the send that reads it is complete.
    pub unsafe fn buffer(&self) -> Buffer {
        // SAFETY: the bytes stay in place when the vector moves, and sends only read them.
        unsafe { Buffer::contiguous(self.0.as_ptr().cast_mut(), self.0.len()) }
    }
}

impl Engine {
    pub fn attach_buffer(&mut self, attachment: Attachment) -> Result<()> {
        if self.bsend.attached.is_some() {
            return Err(error!(Buffer, "a buffer is attached already; detach it first"));
        }
        self.bsend.attached = Some(attachment);
        Ok(())
    }

    pub(crate) fn start_buffered(
        &mut self,
        to: ProcessId,
        envelope: Envelope,
        data: &Buffer,
    ) -> Result<RequestId> {
        self.make_room(data.len())?;
        let copy = Staged::of(data)?;
        // SAFETY: the copy is pending until the send is complete.
        let send = self.pml.send(to, envelope, unsafe { copy.buffer() }, Mode::Standard, 0)?;
        let serial = self.bsend.sends;
        self.bsend.sends += 1;
        self.bsend.pending_bytes += data.len();
        self.bsend.pending.push_back(Pending { serial, send, copy });
        self.add_request(Compound::Buffered { serial, recall: None })
    }

    fn make_room(&mut self, bytes: usize) -> Result<()> {
        self.reap_oldest();
        let capacity = match self.bsend.attached {
            Some(Attachment::Automatic) => return Ok(()),
            Some(Attachment::Memory { bytes, .. }) => bytes,
            None => {
                return Err(error!(
                    Buffer,
                    "no buffer is attached for {bytes} bytes; call MPI_Buffer_attach first"
                ));
            }
        };
        while self.bsend.pending_bytes + bytes > capacity {
            let moved = self.pml.progress();
            self.waiting.stir();
            let Bsend { pending, pending_bytes, .. } = &mut self.bsend;
            pending.retain(|message| self.pml.take(message.send).is_none());
            *pending_bytes = pending.iter().map(|message| message.copy.0.len()).sum();
            if !moved && *pending_bytes + bytes > capacity {
                return Err(error!(
                    Buffer,
                    "the attached buffer has {capacity} bytes, {pending_bytes} of them in use, and the message needs \
                     {bytes}; attach a larger one, or MPI_BUFFER_AUTOMATIC"
                ));
            }
        }
        Ok(())
    }

    fn reap_oldest(&mut self) {
        while let Some(oldest) =
            self.bsend.pending.pop_front_if(|oldest| self.pml.take(oldest.send).is_some())
        {
            self.bsend.pending_bytes -= oldest.copy.0.len();
        }
    }

    /// Whether the first `sends` buffered sends have all left.
    pub(crate) fn has_flushed(&mut self, sends: u64) -> bool {
        self.reap_oldest();
        self.bsend.pending.front().is_none_or(|oldest| oldest.serial >= sends)
    }

    /// Takes a buffered send that is still pending out of the buffer, to cancel it.
    pub(crate) fn recall_buffered(&mut self, serial: u64) -> Option<(RequestKey, Staged)> {
        let at = self.bsend.pending.binary_search_by_key(&serial, |message| message.serial).ok()?;
        let Pending { send, copy, .. } = self.bsend.pending.remove(at)?;
        self.bsend.pending_bytes -= copy.0.len();
        Some((send, copy))
    }

    pub fn iflush_buffer(&mut self) -> Result<RequestId> {
        self.add_request(Compound::Flush { sends: self.bsend.sends })
    }
}

impl Guard<'_> {
    pub fn flush_buffer(&mut self) {
        let sends = self.bsend.sends;
        self.wait_until(|engine| engine.has_flushed(sends).then_some(()));
    }

    pub fn detach_buffer(&mut self) -> Option<Attachment> {
        self.flush_buffer();
        self.bsend.attached.take()
    }
}
