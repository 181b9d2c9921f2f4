//! What the shortcuts need to know about a rank of a communicator, kept for those used lately.

use weft_fabric::PeerId;
use weft_pml::ContextId;

use crate::{CommId, Engine};

const PLACES: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Route {
    key: u64,
    pub context: ContextId,
    pub own_rank: i32,
    pub peer: PeerId,
}

pub(crate) struct Routes {
    places: [Route; PLACES],
    is_empty: bool,
}

#[inline(always)]
fn key(comm: CommId, rank: i32) -> u64 {
    u64::from(comm.to_bits()) << 32 | u64::from(rank as u32)
}

/// The first ranks of one communicator lie apart from those of the next.
#[inline(always)]
fn place(comm: CommId, rank: i32) -> usize {
    comm.to_bits().wrapping_mul(9).wrapping_add(rank as u32) as usize % PLACES
}

impl Default for Routes {
    fn default() -> Routes {
        // A key that belongs in the next place is never found.
        let unused = |place| Route {
            key: key(CommId::NULL, place as i32 + 1),
            context: ContextId::from_bits(0),
            own_rank: 0,
            peer: PeerId::default(),
        };
        Routes { places: std::array::from_fn(unused), is_empty: true }
    }
}

impl Routes {
    /// For when a communicator stops being usable.
    pub fn clear(&mut self) {
        if !self.is_empty {
            *self = Routes::default();
        }
    }

    #[inline(always)]
    pub fn get(&self, comm: CommId, rank: i32) -> Option<&Route> {
        Some(&self.places[place(comm, rank)]).filter(|route| route.key == key(comm, rank))
    }
}

impl Engine {
    /// Notes the route to a rank for next time, if the shortcuts can take it.
    #[inline(always)]
    pub(crate) fn learn_route(&mut self, comm: CommId, rank: i32) {
        if self.routes.get(comm, rank).is_none() {
            self.find_route(comm, rank);
        }
    }

    #[inline(never)]
    fn find_route(&mut self, id: CommId, rank: i32) -> Option<()> {
        let comm = self.comms.usable(id).filter(|comm| (rank as u32) < comm.peers().size())?;
        let process =
            Some(comm.peers().process(rank as u32)).filter(|process| process.job == self.me().job)?;
        self.pml.fabric()?.peer(process).ok()?;
        let peer = self.pml.plain_peer(process, comm.context())?;
        let route = Route { key: key(id, rank), context: comm.context(), own_rank: comm.rank() as i32, peer };
        (self.routes.places[place(id, rank)], self.routes.is_empty) = (route, false);
        Some(())
    }
}
