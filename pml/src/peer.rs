//! What this process keeps for each one that it talks to.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use weft_fabric::{PeerId, Word};

use crate::arrival::Partial;
use crate::credit::Credit;
use crate::rendezvous::Transfers;
use crate::wire::Header;
use crate::{RequestKey, State};

pub(crate) enum Outgoing {
    Control(Header),
    Send(RequestKey),
}

#[derive(Default)]
pub(crate) struct Peer {
    /// Frames sent and handled so far. They wrap.
    pub sent: u32,
    pub handled: u32,
    pub credit: Credit,
    /// What found no room in the transport, in order.
    pub backlog: VecDeque<Outgoing>,
    /// Whether [`State::active`] lists this peer.
    pub active: bool,
    /// Whether its link has ended, as only those to other jobs do.
    pub has_parted: bool,
    pub partial: Option<Partial>,
    /// Frames that overtook an earlier one, by number.
    pub early: FxHashMap<u32, (Vec<Word>, Vec<u8>)>,
    pub transfers: Transfers,
    /// See [`crate::Traffic::bytes`].
    pub sent_bytes: u64,
}

impl State {
    #[inline(always)]
    pub(crate) fn peer(&mut self, id: PeerId) -> &mut Peer {
        if id.index() >= self.peers.len() {
            self.add_peers(id);
        }
        &mut self.peers[id.index()]
    }

    #[cold]
    fn add_peers(&mut self, up_to: PeerId) {
        self.peers.resize_with(up_to.index() + 1, Peer::default);
    }

    /// Notes that there is work for this peer.
    pub(crate) fn activate(&mut self, id: PeerId) -> &mut Peer {
        self.activated = true;
        if !std::mem::replace(&mut self.peer(id).active, true) {
            self.active.push(id);
        }
        &mut self.peers[id.index()]
    }

    /// Queues a frame without payload; it leaves before the current call returns, given room.
    #[inline(never)]
    pub(crate) fn tell(&mut self, id: PeerId, header: Header) {
        self.activate(id).backlog.push_back(Outgoing::Control(header));
    }

    /// Lets the sender of a message that came unasked know that it is off our hands.
    #[inline(always)]
    pub(crate) fn release(&mut self, id: PeerId, bytes: usize, send: RequestKey) {
        if let Some(bytes) = self.peers[id.index()].credit.release(bytes) {
            self.tell(id, Header::Credit { bytes });
        }
        if !send.is_null() {
            self.tell(id, Header::Done { send });
        }
    }
}
