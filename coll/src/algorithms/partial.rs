//! A reduction's result so far.
//!
//! An operation overwrites its right operand, so taking in higher ranks moves the result to the
//! buffer that they arrived in. Two buffers alternate, in the order that ends in the right one.

use crate::{Schedule, Span};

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

    /// Where the next operand must be received.
    pub fn inbox(&mut self, plan: &mut Schedule) -> Span {
        self.buffer(plan, 1 - self.current)
    }

    /// Takes in the inbox, in which `sender` has put the ranks just below ours or just above.
    pub fn absorb(&mut self, plan: &mut Schedule, rank: u32, sender: u32) {
        let inbox = self.inbox(plan);
        if sender < rank {
            let own = self.buffer(plan, self.current);
            plan.copy(self.value, own);
            plan.reduce(inbox, own);
            self.value = own;
        } else {
            plan.reduce(self.value, inbox);
            (self.value, self.current) = (inbox, 1 - self.current);
        }
    }

    /// Returns where the result is: at home, if it has one.
    pub fn finish(self, plan: &mut Schedule) -> Span {
        let result = self.home.unwrap_or(self.value);
        plan.copy(self.value, result);
        result
    }
}
