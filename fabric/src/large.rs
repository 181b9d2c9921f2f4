//! Ways to move a large message without frames: direct copies within a host, transfers over a network.

use std::ops::Range;

use crate::shm::{Shm, Tally};
use crate::{Bulk, Fabric, FabricError, PeerId};

impl Fabric {
    /// Whether the peer is on this host, but shares no cache with this process.
    pub fn is_far(&self, peer: PeerId) -> bool {
        self.shm.has_link(peer) && self.shm.is_far(peer.link())
    }

    /// Direct access to `bytes` at a peer's `address`, if this process has it.
    pub fn direct(&mut self, peer: PeerId, address: u64, bytes: usize) -> Option<Direct<'_>> {
        let reaches = self.shm.has_link(peer)
            && (self.shm.reaches(peer.link()) || self.shm.locate(peer.link(), address, bytes).is_some());
        reaches.then(|| Direct { shm: &mut self.shm, link: peer.link() })
    }

    /// A counter from which this process and the sender of a large message claim its pieces.
    pub fn open_tally(&mut self) -> Option<Tally> {
        self.shm.open_tally()
    }

    /// Every byte must have been claimed.
    pub fn close_tally(&mut self, tally: Tally) {
        self.shm.close_tally(tally);
    }

    /// Claims about `wanted` more of a message's `total` bytes. A sender names the `receiver`.
    pub fn claim(
        &self,
        receiver: Option<PeerId>,
        tally: Tally,
        wanted: usize,
        total: usize,
    ) -> Option<Range<usize>> {
        receiver.is_none_or(|peer| self.shm.has_link(peer)).then_some(())?;
        self.shm.claim(receiver.map(PeerId::link), tally, wanted, total)
    }

    /// Makes ready for a transfer from a peer that has [`crate::Limits::bulk_bytes`]. Returns the tag
    /// for its sender, which is never 0, or `None` if there is no room now. After an error, frames still work.
    ///
    /// # Safety
    /// `start` must be writable for the transfer's bytes, until the sink hears that it is done.
    pub unsafe fn expect_bulk(
        &mut self,
        from: PeerId,
        start: *mut u8,
        bulk: Bulk,
    ) -> Result<Option<u64>, FabricError> {
        let (net, link) = self.path(from);
        // SAFETY: as the caller promises.
        unsafe { net.expect_bulk(link, start, bulk) }
    }

    /// Starts a transfer that the peer expects. False if there is no room now.
    ///
    /// # Safety
    /// `start` must be readable for the transfer's bytes, until the sink hears that it is done.
    pub unsafe fn send_bulk(&mut self, to: PeerId, tag: u64, start: *mut u8, bulk: Bulk) -> bool {
        let (net, link) = self.path(to);
        // SAFETY: as the caller promises.
        unsafe { net.send_bulk(link, tag, start, bulk) }
    }
}

/// Copies that are done when the call returns. After one has failed, the peer is out of reach.
pub struct Direct<'a> {
    shm: &'a mut Shm,
    link: u32,
}

impl Direct<'_> {
    /// # Safety
    /// `local` must be writable for `bytes`, and the peer must have offered `remote`.
    pub unsafe fn get(self, remote: u64, local: *mut u8, bytes: usize) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.shm.get(self.link, remote, local, bytes) }
    }

    /// # Safety
    /// `local` must be readable for `bytes`, and the peer must have offered `remote` for writing.
    pub unsafe fn put(self, remote: u64, local: *const u8, bytes: usize) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.shm.put(self.link, remote, local, bytes) }
    }
}
