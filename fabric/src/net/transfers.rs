//! Transfers between users' buffers.
//!
//! A sender that cannot pin its buffer takes a detour: it copies the bytes into datagrams that name the
//! transfer's tag, and then sends an empty transfer, which takes back the receive that was posted.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use super::device::Loan;
use super::pinned::Pinned;
use super::prefix::Kind;
use super::{BULK_LOANS, Lent, Net, State};
use crate::pinning::Access;
use crate::{Bulk, FabricError, Frame, Sink, Urgency};

pub struct Transfer {
    pub bulk: Bulk,
    tag: u64,
    loan: Loan,
    _pinned: Option<Arc<Pinned>>,
    /// How many bytes have taken the detour.
    staged_bytes: usize,
}

pub struct Receive {
    transfer: Transfer,
    is_returned: bool,
}

impl Transfer {
    fn unpinned(tag: u64, start: *mut u8, bulk: Bulk) -> Transfer {
        let loan = Loan { start, bytes: bulk.bytes, registration: Default::default(), token: 0 };
        Transfer { bulk, tag, loan, _pinned: None, staged_bytes: 0 }
    }
}

impl Net {
    /// Weft owns this memory, and will call [`Net::forget`] before its pages change.
    pub fn trust(&mut self, range: Range<usize>) {
        if let Some(pinning) = &mut self.state.pinning {
            pinning.cache.trust(range);
        }
    }

    pub fn forget(&mut self, range: Range<usize>) {
        if let Some(pinning) = &mut self.state.pinning {
            pinning.cache.forget(range);
            pinning.tidy(&mut *self.device);
        }
    }

    /// Makes the transfer's loan ready to post. False if its bytes must be staged.
    fn pin(&mut self, transfer: &mut Transfer, access: Access) -> bool {
        let loan = &mut transfer.loan;
        loan.token = self.state.loans.vacant_key() as u32;
        let Some(pinning) = &mut self.state.pinning else { return true };
        // Users' buffers must not take the room that frames cannot do without.
        if !self.state.staging.reserve(&mut *self.device) {
            return false;
        }
        let Some(pinned) = pinning.get(&mut *self.device, loan.start, loan.bytes, access) else {
            return false;
        };
        (loan.registration, transfer._pinned) = (pinned.registration, Some(pinned.clone()));
        true
    }

    /// Posts a receive, and returns the tag for its sender, which no stranger can guess.
    ///
    /// # Safety
    /// As for [`crate::Fabric::expect_bulk`].
    pub unsafe fn expect_bulk(
        &mut self,
        link: u32,
        start: *mut u8,
        bulk: Bulk,
    ) -> Result<Option<u64>, FabricError> {
        let (secret, count) = &mut self.state.tags;
        *count += 1;
        let tag = (secret.hash_one(*count) | 1) & self.device.abilities().tag_mask;
        let mut transfer = Transfer::unpinned(tag, start, bulk);
        if !self.pin(&mut transfer, Access::Write) {
            return Err(FabricError::Pin { bytes: bulk.bytes, cause: "they must be staged".to_owned() });
        }
        // SAFETY: the memory is registered, and the caller leaves it to the device.
        let posted = unsafe { self.device.receive(tag, transfer.loan) };
        if !self.went(link, posted) {
            return Ok(None);
        }
        self.state.receives.insert(tag, transfer.loan.token);
        self.state.loans.insert((link, Lent::Receive(Receive { transfer, is_returned: false })));
        Ok(Some(tag))
    }

    /// # Safety
    /// As for [`crate::Fabric::send_bulk`].
    pub unsafe fn send_bulk(&mut self, link: u32, tag: u64, start: *mut u8, bulk: Bulk) -> bool {
        let Some(address) = self.address(link) else { return false };
        let mut transfer = Transfer::unpinned(tag, start, bulk);
        if !self.pin(&mut transfer, Access::Read) {
            self.state.detours.push((link, transfer));
            return true;
        }
        // SAFETY: the memory is registered, and the caller keeps it.
        let posted = unsafe { self.device.send(address, Some(tag), transfer.loan) };
        let went = self.went(link, posted);
        if went {
            self.state.loans.insert((link, Lent::Send(transfer)));
        }
        went
    }

    /// Sends what there is room for, and returns whether any transfer is over.
    pub(super) fn advance_detours(&mut self, sink: &mut impl Sink) -> bool {
        let mut detours = std::mem::take(&mut self.state.detours);
        let before = detours.len();
        detours.retain_mut(|(link, transfer)| {
            let is_over = self.advance_detour(*link, transfer);
            if is_over {
                sink.bulk_done(self.state.links[*link as usize].peer, transfer.bulk);
            }
            !is_over
        });
        self.state.detours = detours;
        self.state.detours.len() < before
    }

    fn advance_detour(&mut self, link: u32, transfer: &mut Transfer) -> bool {
        let Transfer { tag, loan, staged_bytes, .. } = transfer;
        while *staged_bytes < loan.bytes {
            let bytes = self.limits().frame_bytes.min(loan.bytes - *staged_bytes);
            // SAFETY: the sender keeps its memory until it hears that the transfer is done.
            let piece = unsafe { std::slice::from_raw_parts(loan.start.add(*staged_bytes), bytes) };
            let (head, fill) =
                ([*tag, *staged_bytes as u64], &mut |out: &mut [u8]| out.copy_from_slice(piece));
            if !self.send_datagram(link, Kind::Piece, Urgency::Bulk, &head, bytes, fill) {
                return false;
            }
            *staged_bytes += bytes;
        }
        self.send_staged(link, Some(*tag), BULK_LOANS, 0, |_| {})
    }
}

impl State {
    /// Takes in a datagram of a detour.
    pub(super) fn take_piece(
        &mut self,
        Frame { head, payload }: Frame<'_>,
        sink: &mut impl Sink,
    ) -> Option<()> {
        let [tag, offset] = <[_; 2]>::try_from(head).ok()?.map(u64::from_le_bytes);
        let token = *self.receives.get(&tag)?;
        let Receive { transfer, .. } = self.receive(token);
        let room = transfer.loan.bytes.checked_sub(offset as usize)?;
        (payload.len() <= room).then_some(())?;
        // SAFETY: the piece fits the receive's buffer, into which the device writes nothing on a detour.
        unsafe { transfer.loan.start.add(offset as usize).copy_from(payload.as_ptr(), payload.len()) };
        transfer.staged_bytes += payload.len();
        self.finish_if_whole(token, 0, sink);
        Some(())
    }

    /// The device has given back a receive, with all of its bytes or, after a detour, with none.
    pub(super) fn received(&mut self, token: u32, bytes: usize, sink: &mut impl Sink) -> Result<(), String> {
        let receive = self.receive(token);
        let due = receive.transfer.loan.bytes;
        if bytes != 0 && bytes != due {
            return Err(format!("{bytes} bytes came where {due} were due"));
        }
        receive.is_returned = true;
        self.finish_if_whole(token, bytes, sink);
        Ok(())
    }

    fn receive(&mut self, token: u32) -> &mut Receive {
        let (_, Lent::Receive(receive)) = &mut self.loans[token as usize] else {
            unreachable!("it is a receive's token")
        };
        receive
    }

    fn finish_if_whole(&mut self, token: u32, direct_bytes: usize, sink: &mut impl Sink) {
        let Receive { transfer: Transfer { bulk, tag, staged_bytes, .. }, is_returned } =
            *self.receive(token);
        if is_returned && direct_bytes + staged_bytes == bulk.bytes {
            self.receives.remove(&tag);
            let (link, _) = self.loans.remove(token as usize);
            sink.bulk_done(self.links[link as usize].peer, bulk);
        }
    }
}
