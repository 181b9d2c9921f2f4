//! A context, and the processes that talk in it.

use std::sync::Arc;

use weft_pml::ContextId;

use crate::{Group, Likeness, Topology};

#[derive(Clone, Debug)]
pub struct Communicator {
    context: ContextId,
    rank: u32,
    local: Arc<Group>,
    /// The same allocation as `local` in an intracommunicator, so that a send need not ask which it has.
    peers: Arc<Group>,
    is_inter: bool,
    collectives_begun: u32,
    topology: Option<Arc<Topology>>,
}

impl Communicator {
    /// This process has `rank` in `local`. With a `remote` group it is an intercommunicator.
    pub fn new(context: ContextId, rank: u32, local: Arc<Group>, remote: Option<Arc<Group>>) -> Communicator {
        let is_inter = remote.is_some();
        let peers = remote.unwrap_or_else(|| local.clone());
        Communicator { context, rank, local, peers, is_inter, collectives_begun: 0, topology: None }
    }

    /// The same processes and topology in another context.
    pub fn duplicate(&self, context: ContextId) -> Communicator {
        Communicator { context, collectives_begun: 0, ..self.clone() }
    }

    #[inline]
    pub fn context(&self) -> ContextId {
        self.context
    }

    #[inline]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> u32 {
        self.local.size()
    }

    #[inline]
    pub fn local(&self) -> &Arc<Group> {
        &self.local
    }

    /// The group whose ranks sends and receives name: the remote one in an intercommunicator.
    #[inline]
    pub fn peers(&self) -> &Arc<Group> {
        &self.peers
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.is_inter
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref()
    }

    pub fn share_topology(&self) -> Option<Arc<Topology>> {
        self.topology.clone()
    }

    pub fn set_topology(&mut self, topology: Topology) {
        self.topology = Some(Arc::new(topology));
    }

    /// Numbers a collective. All members begin collectives in the same order, so they agree.
    #[inline]
    pub fn begin_collective(&mut self) -> u32 {
        self.collectives_begun = self.collectives_begun.wrapping_add(1);
        self.collectives_begun
    }

    pub fn compare(&self, other: &Communicator) -> Likeness {
        if self.context == other.context {
            Likeness::Identical
        } else if self.is_inter != other.is_inter {
            Likeness::Unequal
        } else {
            self.local.compare(&other.local).max(self.peers.compare(&other.peers)).max(Likeness::Congruent)
        }
    }
}
