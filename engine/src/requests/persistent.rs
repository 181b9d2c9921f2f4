//! Sends and receives that are checked once and started many times.

use weft_datatype::Buffer;
use weft_pml::Envelope;

use super::Compound;
use crate::point_to_point::Destination;
use crate::{CommId, Engine, Partner, RequestId, Result, SendMode, error};

#[derive(Clone, Copy)]
enum Operation {
    Send(Destination, SendMode),
    Receive(Option<Envelope>),
}

/// It holds its communicator until it is freed.
pub(crate) struct Persistent {
    pub comm: CommId,
    /// The request of the current start, or null.
    pub active: RequestId,
    operation: Operation,
    buffer: Buffer,
}

impl Engine {
    pub fn send_init(&mut self, to: Partner, buffer: Buffer, mode: SendMode) -> Result<RequestId> {
        self.persist(to.comm, Operation::Send(self.destination(to)?, mode), buffer)
    }

    pub fn recv_init(&mut self, from: Partner, buffer: Buffer) -> Result<RequestId> {
        self.persist(from.comm, Operation::Receive(self.wanted(from)?), buffer)
    }

    fn persist(&mut self, comm: CommId, operation: Operation, buffer: Buffer) -> Result<RequestId> {
        let persistent = Persistent { comm, active: RequestId::NULL, operation, buffer };
        let id = self.add_request(Compound::Persistent(Box::new(persistent)))?;
        self.hold_comm(comm);
        Ok(id)
    }

    fn persistent(&mut self, id: RequestId) -> Result<&mut Persistent> {
        let is_plain = id.as_plain().is_some_and(|key| self.pml.is_complete(key).is_some());
        match self.compound(id) {
            Ok(Compound::Persistent(persistent)) => Ok(persistent),
            Err(missing) if !is_plain => Err(missing),
            _ => Err(error!(Request, "the request is not persistent")),
        }
    }

    pub fn start(&mut self, id: RequestId) -> Result<()> {
        let &mut Persistent { comm, active, operation, ref buffer } = self.persistent(id)?;
        if !active.is_null() {
            return Err(error!(Request, "request is started already; wait for it first").on(comm));
        }
        let buffer = buffer.clone();
        let started = match operation {
            Operation::Send(to, mode) => self.start_send(to, buffer, mode),
            Operation::Receive(wanted) => self.start_receive(comm, wanted, buffer),
        };
        self.persistent(id)?.active = started.map_err(|error| error.on(comm))?;
        Ok(())
    }
}
