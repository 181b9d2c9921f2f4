//! Large messages over a network, straight from one user's buffer into the other's.
//!
//! Where the offer brings keys, the receiver reads the message, and needs nothing more from the sender.
//! Otherwise it tells the network to expect each piece, and accepts it with the tag that it gets. So no
//! piece ever arrives unexpected.

use weft_fabric::{Bulk, Fabric, PeerId};

use crate::rendezvous::{Share, Transfers};
use crate::request::{Request, Role};
use crate::wire::{Acceptance, Header, Source};
use crate::{Pml, RequestKey, State};

impl Pml {
    pub(crate) fn expect_transfers(&mut self, id: PeerId) {
        let (Some(fabric), state) = (&mut self.fabric, &mut self.state) else { return };
        while let transfers @ Transfers { unposted: 1.., .. } = &mut state.peers[id.index()].transfers
            && let Some((fetch, _)) = transfers.first_with_share()
            && let Share::Unposted(rest) = &mut fetch.share
        {
            let (send, receive, request) = (fetch.send, fetch.receive, &state.requests[fetch.receive]);
            let start = request.buffer.as_contiguous().expect("only dense buffers take transfers");
            let bulk = Bulk { id: receive.to_bits(), bytes: rest.len().min(fabric.limits(id).bulk_bytes) };
            // SAFETY: the piece lies within the receive's buffer, which is not complete without it.
            let (end, address) = match unsafe { fabric.expect_bulk(id, start.add(rest.start), bulk) } {
                Ok(Some(tag)) => (rest.start + bulk.bytes, tag),
                Ok(None) => return,
                // The memory cannot be pinned, so the rest comes in frames.
                Err(_) => (rest.end, 0),
            };
            let owed = std::mem::replace(&mut rest.start, end)..end;
            if end == rest.end {
                fetch.share = Share::Nothing;
                transfers.unposted -= 1;
            }
            let bytes = request.accepted_bytes();
            state.tell(id, Header::Accept(Acceptance { send, receive, bytes, owed, tally: 0, address }));
        }
    }
}

/// Returns whether the network will read the whole message.
pub(crate) fn start_read(
    fabric: &mut Fabric,
    from: PeerId,
    key: RequestKey,
    receive: &Request,
    source: Source,
) -> bool {
    let bulk = Bulk { id: key.to_bits(), bytes: receive.accepted_bytes() };
    // SAFETY: the bytes fit the receive's buffer, which is not complete without them.
    let read = |start| unsafe { fabric.read_bulk(from, source.address, source.keys, start, bulk) };
    receive.buffer.as_contiguous().is_some_and(read)
}

/// Returns whether the network took it.
pub(crate) fn start_transfer(fabric: &mut Fabric, send: &Request, piece: &Acceptance) -> bool {
    let start = send.buffer.as_contiguous().expect("only dense buffers are accepted with a tag");
    let bulk = Bulk { id: piece.send.to_bits(), bytes: piece.owed.len() };
    // SAFETY: the piece lies within the send's buffer, which is not complete without it.
    unsafe { fabric.send_bulk(send.peer, piece.address, start.add(piece.owed.start), bulk) }
}

impl State {
    pub(crate) fn transferred(&mut self, peer: PeerId, key: RequestKey, bytes: usize) -> Option<()> {
        let request = self.requests.get_mut(key)?;
        if request.role == Role::Receive {
            return self.count_arrived(peer, key, bytes);
        }
        request.moved_bytes += bytes;
        if request.moved_bytes == request.message_bytes {
            self.sent_whole(key);
        }
        Some(())
    }
}
