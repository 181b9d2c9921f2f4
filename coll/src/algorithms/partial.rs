//! A reduction's result so far.
//!
//! An operation overwrites its right operand, so taking in higher ranks moves the result to the
//! buffer that they arrived in. Two buffers alternate, in the order that ends in the right one.

use crate::{Peer, Schedule, Span};

const HOME: usize = 0;

pub(super) struct Partial {
    value: Span,
    home: Option<Span>,
    buffers: [Option<Span>; 2],
    /// The buffer that holds the value, or will once it must change.
    current: usize,
}

impl Partial {
    /// Starts from `value`, which is left alone unless it is also `home`. If `higher` operands come
    /// from higher ranks, the result arrives in `home` by itself.
    pub fn new(value: Span, home: Option<Span>, higher: usize) -> Partial {
        let current = if home == Some(value) { HOME } else { higher % 2 };
        Partial { value, home, buffers: [home, None], current }
    }

    pub fn value(&self) -> Span {
        self.value
    }

    fn buffer(&mut self, plan: &mut Schedule, which: usize) -> Span {
        *self.buffers[which].get_or_insert_with(|| plan.scratch(self.value.bytes))
    }

    /// Goes on with only a part of the value.
    pub fn narrow(&mut self, offset: usize, bytes: usize) {
        for span in self.buffers.iter_mut().chain([&mut self.home]).flatten().chain([&mut self.value]) {
            *span = span.part(offset, bytes);
        }
    }

    /// Starts to receive the next operand, in which `sender` has the ranks just below ours or just above.
    pub fn receive(&mut self, plan: &mut Schedule, sender: u32) {
        let inbox = self.buffer(plan, 1 - self.current);
        plan.receive(Peer::Local(sender), inbox);
    }

    /// Waits for that operand, and takes it in.
    pub fn absorb(&mut self, plan: &mut Schedule, rank: u32, sender: u32) {
        let inbox = self.buffer(plan, 1 - self.current);
        if sender < rank {
            let own = self.buffer(plan, self.current);
            plan.copy(self.value, own);
            plan.wait();
            plan.reduce(inbox, own);
            self.value = own;
        } else {
            plan.wait();
            plan.reduce(self.value, inbox);
            (self.value, self.current) = (inbox, 1 - self.current);
        }
    }

    /// Takes in the operand of a `partner`, who gets `given`.
    pub fn exchange(&mut self, plan: &mut Schedule, rank: u32, partner: u32, given: Span) {
        self.receive(plan, partner);
        plan.send(Peer::Local(partner), given);
        self.absorb(plan, rank, partner);
    }

    /// Returns where the result is: at home, if it has one.
    pub fn finish(self, plan: &mut Schedule) -> Span {
        let result = self.home.unwrap_or(self.value);
        plan.copy(self.value, result);
        result
    }
}
