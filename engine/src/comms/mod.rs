//! The table of communicators.

use std::ops::Deref;
use std::sync::Arc;

use weft_comm::{Attributes, Communicator, Group, Info};
use weft_pmi::ProcessId;
use weft_pml::{ContextId, Slab};

use crate::{
    COMM_SELF, COMM_WORLD, CommId, ERRORS_ARE_FATAL, Engine, ErrhandlerId, Error, Result, error, kind,
};

/// A communicator, and what the user has attached to it.
pub struct CommEntry {
    communicator: Communicator,
    /// Whether the user may name it: not before `MPI_Comm_idup` is complete, nor once it is freed.
    usable: bool,
    /// The user's handle, and the operations that must outlive it.
    holders: u32,
    pub errhandler: ErrhandlerId,
    pub attributes: Attributes,
    pub info: Info,
    pub name: Box<str>,
}

impl CommEntry {
    fn new(communicator: Communicator, errhandler: ErrhandlerId, name: &str) -> CommEntry {
        let (attributes, info) = Default::default();
        CommEntry { communicator, usable: true, holders: 1, errhandler, attributes, info, name: name.into() }
    }
}

impl Deref for CommEntry {
    type Target = Communicator;

    #[inline(always)]
    fn deref(&self) -> &Communicator {
        &self.communicator
    }
}

pub(crate) struct Comms(Slab<kind::Comm, CommEntry>);

impl Default for Comms {
    fn default() -> Comms {
        Comms(Slab::reserving(COMM_SELF.index() as u32))
    }
}

impl Comms {
    /// As [`Engine::comm`], for callers that borrow other parts of the engine too.
    #[inline(always)]
    pub(crate) fn get(&self, id: CommId) -> Result<&CommEntry> {
        self.0.get(id).filter(|entry| entry.usable).ok_or_else(|| no_such_comm(id))
    }

    /// Also finds a communicator that is freed but still held.
    #[inline]
    pub(crate) fn held(&self, id: CommId) -> Option<&CommEntry> {
        self.0.get(id)
    }
}

#[cold]
fn no_such_comm(id: CommId) -> Error {
    match id {
        _ if id.is_null() => error!(Comm, "comm is MPI_COMM_NULL"),
        _ if id == COMM_WORLD || id == COMM_SELF => {
            error!(Comm, "comm exists only between MPI_Init and MPI_Finalize")
        }
        _ => error!(Comm, "comm is {id:?}, which is freed, not yet complete, or no communicator"),
    }
}

impl Engine {
    #[inline(always)]
    pub fn comm(&self, id: CommId) -> Result<&CommEntry> {
        self.comms.get(id)
    }

    #[inline]
    pub fn comm_mut(&mut self, id: CommId) -> Result<&mut CommEntry> {
        self.comms.0.get_mut(id).filter(|entry| entry.usable).ok_or_else(|| no_such_comm(id))
    }

    /// The error handler of a communicator, also of one that is freed but still held.
    pub fn comm_errhandler(&self, id: CommId) -> Option<ErrhandlerId> {
        self.comms.held(id).map(|entry| entry.errhandler)
    }

    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF`, and returns their contexts for the caller to open.
    pub fn create_predefined_comms(&mut self, me: ProcessId, job_size: u32) -> [ContextId; 2] {
        let predefined = [
            (
                COMM_WORLD,
                "MPI_COMM_WORLD",
                ContextId::world(me.job),
                me.index,
                Group::whole_job(me.job, job_size),
            ),
            (COMM_SELF, "MPI_COMM_SELF", ContextId::alone(me), 0, Group::from_iter([me])),
        ];
        predefined.map(|(id, name, context, rank, group)| {
            let communicator = Communicator::new(context, rank, Arc::new(group), None);
            self.comms.0.define(id, CommEntry::new(communicator, ERRORS_ARE_FATAL, name));
            context
        })
    }

    /// Keeps a live communicator and its context, even if the user frees it, until it is released.
    #[inline]
    pub fn hold_comm(&mut self, id: CommId) {
        self.comms.0[id].holders += 1;
    }

    #[inline]
    pub fn release_comm(&mut self, id: CommId) {
        self.comms.0[id].holders -= 1;
        if self.comms.0[id].holders == 0 {
            self.comms.0.remove(id);
        }
    }
}
