//! The sender's side: one message for each partition that is ready.

use std::collections::VecDeque;
use std::mem::replace;

use weft_datatype::Buffer;
use weft_pmi::ProcessId;
use weft_pml::{Mode, Pml, RequestKey};

use super::Terms;
use crate::{Result, error};

pub(super) struct Sending {
    to: ProcessId,
    terms: Terms,
    buffer: Buffer,
    is_ready: Vec<bool>,
    unsent: usize,
    under_way: VecDeque<RequestKey>,
}

impl Sending {
    pub fn new(to: ProcessId, terms: Terms, buffer: Buffer) -> Sending {
        let is_ready = vec![false; terms.partitions];
        Sending { to, terms, buffer, is_ready, unsent: 0, under_way: VecDeque::new() }
    }

    pub fn start(&mut self) {
        self.is_ready.fill(false);
        self.unsent = self.terms.partitions;
    }

    pub fn send(&mut self, pml: &mut Pml, partitions: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let repeat = partitions.clone().enumerate().find(|&(_, at)| replace(&mut self.is_ready[at], true));
        if let Some((marked, partition)) = repeat {
            partitions.take(marked).for_each(|at| self.is_ready[at] = false);
            return Err(error!(
                Arg,
                "partition {partition} is ready already; mark each once for each MPI_Start"
            ));
        }
        for at in partitions {
            let data = self.terms.part_of(&self.buffer, at);
            self.under_way.push_back(pml.send(self.to, self.terms.envelope(at), data, Mode::Standard, 0)?);
            self.unsent -= 1;
            self.reap(pml);
        }
        Ok(())
    }

    fn reap(&mut self, pml: &mut Pml) {
        while self.under_way.pop_front_if(|&mut send| pml.take(send).is_some()).is_some() {}
    }

    pub fn is_complete(&mut self, pml: &mut Pml) -> bool {
        self.reap(pml);
        self.unsent == 0 && self.under_way.is_empty()
    }
}
