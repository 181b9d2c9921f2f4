//! The end of a link to a process of another job, which may come long before the end of this one.

use weft_fabric::{PeerId, Standing};
use weft_pmi::JobId;

use crate::peer::Peer;
use crate::request::{Cancel, Request, Role, Stage};
use crate::{ContextId, Pml, State};

impl Request {
    fn is_with(&self, peer: PeerId) -> bool {
        self.peer == peer && self.stage != Stage::Posted
    }
}

impl State {
    /// Whether a receive waits in a communicator that has been freed. Nothing tells who will send to it.
    fn has_orphans(&self) -> bool {
        let is_orphan = |request: &Request| {
            request.stage == Stage::Posted && !self.contexts.is_open(request.envelope.context)
        };
        self.contexts.last_open.is_none() && self.requests.iter().any(|(_, request)| is_orphan(request))
    }

    pub(crate) fn needs_link_to(&self, id: PeerId) -> bool {
        self.peers.get(id.index()).is_some_and(|peer| peer.active)
            || self.requests.iter().any(|(_, request)| request.is_with(id) && !request.is_complete())
            || self.has_orphans()
    }

    /// The peer has no communicator with this process left, so it would have dropped these messages.
    pub(crate) fn give_up_sends_to(&mut self, id: PeerId) {
        let Peer { sent, sent_bytes, active, .. } = *self.peer(id);

        self.peers[id.index()] = Peer { sent, sent_bytes, active, has_parted: true, ..Peer::default() };
        let is_open_send = |request: &Request| {
            request.is_with(id) && request.role != Role::Receive && !request.is_complete()
        };
        let sends = self.requests.iter().filter(|(_, request)| is_open_send(request));
        for key in Vec::from_iter(sends.map(|(key, _)| key)) {
            let request = &mut self.requests[key];
            // One that had been matched would have been finished.
            request.cancel = match (request.stage, request.cancel) {
                (Stage::Finished, _) => Cancel::No,
                (_, Cancel::Asked) => Cancel::Granted,
                _ => Cancel::Assured,
            };
            self.finish(key);
        }
    }

    pub(crate) fn forget_peer(&mut self, id: PeerId) -> bool {
        let is_needed = self.peer(id).active
            || self.requests.iter().any(|(_, request)| {
                request.is_with(id) && (request.role != Role::Receive || !request.is_complete())
            })
            || self.messages.iter().any(|(_, message)| message.from == id);
        if !is_needed {
            self.peers[id.index()] = Peer::default();
        }
        !is_needed
    }
}

impl Pml {
    /// With no standing, all that is kept for the job goes, as soon as what is under way has finished.
    pub fn set_standing(&mut self, job: JobId, standing: Option<Standing>) {
        self.state.contexts.note_job(job, standing.is_none());
        self.fabric.iter_mut().for_each(|fabric| fabric.set_standing(job, standing, &mut self.state));
    }

    pub fn disconnect_from(&mut self, job: JobId) {
        self.fabric.iter_mut().for_each(|fabric| fabric.disconnect_from(job, &mut self.state));
    }

    pub fn forget_all_jobs(&mut self) {
        self.fabric.iter_mut().for_each(|fabric| fabric.forget_all_jobs(&mut self.state));
    }

    /// As [`weft_fabric::Fabric::has_left`], or else the links must stay for a receive that may never match.
    pub fn has_left(&self, is_left: impl Fn(JobId) -> bool) -> bool {
        self.fabric.as_ref().is_none_or(|fabric| fabric.has_left(is_left)) || self.state.has_orphans()
    }

    /// Whether the context has no request left that its owner has let go of, or that is a send.
    pub fn is_finished_in(&self, context: ContextId) -> bool {
        let counts = |request: &Request| request.abandoned || request.role != Role::Receive;
        let mut within =
            self.state.requests.iter().filter(|(_, request)| request.envelope.context == context);
        !within.any(|(_, request)| counts(request) && !request.is_complete())
    }
}
