//! `MPI_COMM_WORLD` and `MPI_COMM_SELF`, and the end of all communicators when MPI stops.

use std::mem::{replace, take};
use std::sync::Arc;

use weft_comm::{Communicator, Group, Info};
use weft_pml::ContextId;

use super::CommEntry;
use crate::{COMM_SELF, COMM_WORLD, CommId, ERRORS_ARE_FATAL, Engine, Guard, Result};

impl Engine {
    /// Makes both and opens their contexts. A job that sessions keep going has new contexts for each world.
    pub(crate) fn create_predefined_comms(&mut self, world: ContextId) {
        let (me, size) = (self.me(), self.running_job().size);
        let ticket = self.pml.expect_context();
        let is_first = world == ContextId::world(me.job);
        let alone = if is_first { ContextId::alone(me) } else { self.pml.mint_context() };
        let predefined = [
            (COMM_WORLD, "MPI_COMM_WORLD", world, me.index, Group::whole_job(me.job, size)),
            (COMM_SELF, "MPI_COMM_SELF", alone, 0, Group::from_iter([me])),
        ];
        for (id, name, context, rank, group) in predefined {
            let communicator = Communicator::new(context, rank, Arc::new(group), None);
            let mut entry = CommEntry::new(communicator, ERRORS_ARE_FATAL, name);
            // Requests that were never freed still hold the earlier one.
            if let Some(earlier) = self.comms.0.remove(id) {
                entry.holders += earlier.holders;
                self.leave_site(earlier.site);
            }
            self.comms.0.define(id, entry);
            self.open_comm(id);
        }
        self.pml.settle(ticket);
    }

    pub(crate) fn end_predefined_comms(&mut self) {
        for id in [COMM_WORLD, COMM_SELF] {
            let errhandler = replace(&mut self.comms.0[id].errhandler, ERRORS_ARE_FATAL);
            self.release_errhandler(errhandler);
            self.close_comm(id);
        }
        self.errhandlers.self_is_set = false;
    }

    /// Frees it with no callbacks, and drops its unreceived messages even if requests still hold it.
    fn close_comm(&mut self, id: CommId) {
        let entry = &mut self.comms.0[id];
        if take(&mut entry.owns_context) {
            self.pml.close_context(entry.context());
        }
        if entry.usable {
            self.drop_handle(id);
        }
    }

    fn all_comms(&self) -> Vec<CommId> {
        self.comms.0.iter().map(|(id, _)| id).collect()
    }

    pub(crate) fn close_all_comms(&mut self) {
        self.all_comms().into_iter().for_each(|id| self.close_comm(id));
    }

    /// For when whatever holds them is dropped too.
    pub(crate) fn remove_all_comms(&mut self) {
        self.all_comms().into_iter().for_each(|id| self.remove_comm(id));
    }
}

impl Guard<'_> {
    /// All members of `comm` agree on a new context, which stays open without a communicator.
    pub(crate) fn reserve_context(&mut self, comm: CommId) -> Result<ContextId> {
        let copy = self.dup_comm(comm, &Info::EMPTY)?;
        let entry = self.comm_mut(copy)?;
        entry.owns_context = false;
        let context = entry.context();
        self.drop_handle(copy);
        Ok(context)
    }
}
