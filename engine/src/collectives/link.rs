//! A collective's messages, on its communicator's second plane.

use weft_coll::{Arrival, Fault, Link, Peer};
use weft_comm::Communicator;
use weft_datatype::Buffer;
use weft_pml::{Envelope, Mode, Pml, RequestKey};

use crate::CommId;

/// What keeps one collective's messages apart from those of others on the same communicator.
#[derive(Clone, Copy, Default)]
pub(crate) struct Channel {
    pub purpose: Purpose,
    pub tag: i32,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Purpose {
    /// All members take part, and the tag counts the communicator's collectives.
    #[default]
    Everybody,
    /// Some members make a communicator, with a tag of the user's.
    Subgroup,
    /// Two members join their groups, with a tag of the user's.
    Leaders,
}

pub(super) struct CommLink<'a> {
    pub pml: &'a mut Pml,
    pub id: CommId,
    pub comm: &'a Communicator,
    pub channel: Channel,
}

impl CommLink<'_> {
    /// Users' tags fill the tag, and both groups of an intercommunicator have the same ranks. So
    /// the source also tells the purpose, and whether the message passes between the groups.
    #[inline]
    fn envelope(&self, sender: u32, peer: Peer) -> Envelope {
        let lane = (self.channel.purpose as u32) << 1 | u32::from(matches!(peer, Peer::Remote(_)));
        let source = (sender << 3 | lane) as i32;
        Envelope { context: self.comm.context().collective(), source, tag: self.channel.tag }
    }
}

#[cold]
fn fault(error: impl ToString) -> Fault {
    Fault::Link(error.to_string())
}

impl Link for CommLink<'_> {
    type Request = RequestKey;

    #[inline]
    fn send(&mut self, to: Peer, data: Buffer) -> Result<Option<RequestKey>, Fault> {
        let process = match to {
            Peer::Local(rank) => self.comm.local().process(rank),
            Peer::Remote(rank) => self.comm.peers().process(rank),
        };
        let envelope = self.envelope(self.comm.rank(), to);
        if self.pml.send_now(process, envelope, &data) {
            return Ok(None);
        }
        self.pml.send(process, envelope, data, Mode::Standard, self.id.to_bits()).map(Some).map_err(fault)
    }

    #[inline]
    fn receive(&mut self, from: Peer, into: Buffer) -> Result<RequestKey, Fault> {
        let (Peer::Local(rank) | Peer::Remote(rank)) = from;
        self.pml.receive(self.envelope(rank, from), into, self.id.to_bits()).map_err(fault)
    }

    #[inline]
    fn take(&mut self, request: RequestKey) -> Option<Arrival> {
        let completion = self.pml.take(request)?;
        Some(Arrival { bytes: completion.truncated_from.unwrap_or(completion.bytes) })
    }
}
