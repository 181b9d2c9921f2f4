//! The receiver's side: one receive for each of the sender's partitions, whatever its own are.

use weft_datatype::Buffer;
use weft_pml::{Pml, RequestKey};

use super::{Outcome, Terms};
use crate::{Error, Partner, Result, Status, error};

pub(super) struct Receiving {
    from: Partner,
    buffer: Buffer,
    terms: Option<Terms>,
    /// It holds for every start.
    fault: Option<Error>,
    /// By the sender's partition.
    receives: Vec<RequestKey>,
    /// How many of the first are complete, and freed.
    taken: usize,
}

impl Receiving {
    pub fn new(from: Partner, buffer: Buffer) -> Receiving {
        Receiving { from, buffer, terms: None, fault: None, receives: Vec::new(), taken: 0 }
    }

    pub fn learn(&mut self, terms: Result<Terms>) {
        self.terms = terms.as_ref().ok().copied();
        self.fault = terms.and_then(|terms| self.check_total(terms)).err();
    }

    fn check_total(&self, terms: Terms) -> Result<()> {
        let (sent, room) = (terms.bytes(), self.buffer.len());
        if sent <= room {
            return Ok(());
        }
        let Partner { rank, tag, .. } = self.from;
        Err(error!(
            Truncate,
            "the partitions hold {room} bytes in all, but those that rank {rank} sends with tag {tag} hold {sent}; \
             make the two equal"
        ))
    }

    /// Without the terms it does nothing, and is called again when they come.
    pub fn start(&mut self, pml: &mut Pml) {
        self.receives.clear();
        self.taken = 0;
        let Some(terms) = self.terms else { return };
        for at in 0..terms.partitions {
            // What does not fit is still taken, so that the sender can finish.
            let room = if self.fault.is_none() { terms.part_of(&self.buffer, at) } else { Buffer::EMPTY };
            match pml.receive(terms.envelope(at), room, 0) {
                Ok(receive) => self.receives.push(receive),
                Err(cause) => return self.fault = Some(cause.into()),
            }
        }
    }

    pub fn is_complete(&mut self, pml: &mut Pml) -> bool {
        while self.receives.get(self.taken).is_some_and(|&receive| pml.take(receive).is_some()) {
            self.taken += 1;
        }
        (self.terms.is_some() || self.fault.is_some()) && self.taken == self.receives.len()
    }

    /// Of this side's `partitions`.
    pub fn has_arrived(&self, pml: &Pml, partition: usize, partitions: usize) -> Result<bool> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let Some(terms) = self.terms else { return Ok(false) };
        let bytes = self.buffer.len() / partitions;
        let (first, end) = match terms.partition_bytes {
            0 => (0, terms.partitions),
            each => {
                (partition * bytes / each, ((partition + 1) * bytes).div_ceil(each).min(terms.partitions))
            }
        };
        Ok((first.max(self.taken)..end).all(|at| pml.is_complete(self.receives[at]) == Some(true)))
    }

    pub fn outcome(&self) -> Outcome {
        let bytes = self.terms.filter(|_| self.fault.is_none()).map_or(0, Terms::bytes) as u64;
        let status = Status { source: self.from.rank, tag: self.from.tag, bytes, cancelled: false };
        Outcome { status, error: self.fault.clone().map(|fault| fault.on(self.from.comm)) }
    }
}
