//! A blocking receive that needs no request, since nothing else could take its message.

use weft_fabric::PeerId;
use weft_os::copy::copy_tiny;

use crate::wire::{self, Header};
use crate::{Envelope, Pml, Preview};

/// Only one peer is looked at, so one message in this many goes the usual way, which serves the others.
const USUAL_WAY_PERIOD: u32 = 512;

impl Pml {
    /// Receives a tiny message if it is the next frame from a [plain peer](Pml::plain_peer), and comes
    /// by the quickest path within `polls` looks. Otherwise it does nothing.
    #[inline(always)]
    pub fn receive_first_frame(
        &mut self,
        from: PeerId,
        wanted: Envelope,
        room: &mut [u8],
        polls: u32,
    ) -> Option<Preview> {
        let (fabric, state) = (self.fabric.as_mut()?, &mut self.state);
        if !state.posted.is_empty() || !state.unexpected.is_empty() {
            return None;
        }
        let peer = state.peers.get_mut(from.index())?;
        if peer.handled.is_multiple_of(USUAL_WAY_PERIOD) || !peer.early.is_empty() {
            return None;
        }
        let received = fabric.take_tiny(
            from,
            polls,
            #[inline(always)]
            |head, payload| {
                let tag = wire::tag_of_wanted(head, peer.handled, wanted)?;
                copy_tiny(room.get_mut(..payload.len())?, payload);
                Some(Preview { source: wanted.source, tag, bytes: payload.len() })
            },
        )?;
        peer.handled = peer.handled.wrapping_add(1);
        if let Some(bytes) = peer.credit.release(received.bytes) {
            self.return_credit(from, bytes);
        }
        Some(received)
    }

    #[cold]
    fn return_credit(&mut self, to: PeerId, bytes: usize) {
        self.state.tell(to, Header::Credit { bytes });
        self.flush();
    }
}
