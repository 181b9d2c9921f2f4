//! Which contexts are open, and what becomes of messages for the others.
//!
//! A message can come before its context is open here, and must be kept; or after it was closed,
//! and must be dropped. So closed contexts are remembered, but not one by one for ever.
//!
//! No member leaves a creation before all have entered it. A context is a *landmark* if its minter
//! had no other creation under way. So when one opens here, this process has at least entered the
//! creation of each earlier context of that minter that it will ever have. Once the creations that
//! are under way now have ended, one number stands for all of those: what is not open is closed.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use weft_pmi::{JobId, ProcessId};

use crate::{ContextId, Pml};

/// Until this many more jobs have been forgotten, late messages in the contexts of one are still dropped.
const FORGOTTEN_JOBS: usize = 64;

/// Stands for a context that is being created, and has no id yet.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "a ticket must be settled"]
pub struct Ticket(u64);

/// What is known to be over among one minter's contexts, by serial number.
#[derive(Default)]
struct Past {
    /// Those up to here are either open or closed.
    landmark: u64,
    closed_since: FxHashSet<u64>,
}

#[derive(Default)]
pub(crate) struct Contexts {
    open: FxHashSet<ContextId>,
    /// When the process is leaving, the one plane of one context that still takes messages.
    pub last_open: Option<ContextId>,
    minted: u64,
    tickets_issued: u64,
    unsettled: BTreeSet<u64>,
    /// Landmarks that wait for creations to end, with how many tickets there were when they opened.
    waiting: VecDeque<(u64, ContextId)>,
    pasts: FxHashMap<ProcessId, Past>,
    /// Other jobs that have been forgotten, and whose pasts are kept for a while, the oldest first.
    forgotten: VecDeque<JobId>,
}

/// Landmarks have odd serial numbers.
fn is_landmark(context: ContextId) -> bool {
    context.serial() >= ContextId::FIRST_SERIAL && context.serial() % 2 == 1
}

impl Contexts {
    pub fn may_keep(&self, context: ContextId) -> bool {
        if let Some(last) = self.last_open {
            return context == last;
        }
        let is_over =
            |past: &Past| context.serial() <= past.landmark || past.closed_since.contains(&context.serial());
        self.is_open(context) || !self.pasts.get(&context.minter()).is_some_and(is_over)
    }

    pub fn is_open(&self, context: ContextId) -> bool {
        self.open.contains(&context.point_to_point())
    }

    pub fn note_job(&mut self, job: JobId, is_forgotten: bool) {
        self.forgotten.retain(|&other| other != job);
        self.forgotten.extend(is_forgotten.then_some(job));
        if self.forgotten.len() > FORGOTTEN_JOBS
            && let Some(oldest) = self.forgotten.pop_front()
        {
            self.pasts.retain(|minter, _| minter.job != oldest);
        }
    }

    fn mint(&mut self, me: ProcessId) -> ContextId {
        self.minted += 1;
        ContextId::minted(
            me,
            ContextId::FIRST_SERIAL + 2 * self.minted + u64::from(self.unsettled.len() == 1),
        )
    }

    fn expect(&mut self) -> Ticket {
        self.unsettled.insert(self.tickets_issued);
        self.tickets_issued += 1;
        Ticket(self.tickets_issued - 1)
    }

    fn open(&mut self, context: ContextId) {
        self.open.insert(context.point_to_point());
        if is_landmark(context) {
            self.waiting.push_back((self.tickets_issued, context));
        }
    }

    fn settle(&mut self, ticket: Ticket) {
        self.unsettled.remove(&ticket.0);
        let oldest = self.unsettled.first().copied().unwrap_or(u64::MAX);
        while let Some((_, landmark)) = self.waiting.pop_front_if(|&mut (tickets, _)| tickets <= oldest) {
            let past = self.pasts.entry(landmark.minter()).or_default();
            past.landmark = past.landmark.max(landmark.serial());
            past.closed_since.retain(|&serial| serial > past.landmark);
        }
    }

    fn close(&mut self, context: ContextId) {
        self.open.remove(&context.point_to_point());
        let past = self.pasts.entry(context.minter()).or_default();
        if context.serial() > past.landmark {
            past.closed_since.insert(context.serial());
        }
    }
}

impl Pml {
    /// To be called on entering a creation, before anything is minted or sent for it. No member may
    /// leave the creation before all have entered it.
    pub fn expect_context(&mut self) -> Ticket {
        self.state.contexts.expect()
    }

    /// A context id that no process has used or will use again, for the caller's creation.
    pub fn mint_context(&mut self) -> ContextId {
        let me = self.fabric.as_ref().expect("contexts are minted while the fabric is open").me();
        self.state.contexts.mint(me)
    }

    pub fn open_context(&mut self, context: ContextId) {
        self.state.contexts.open(context);
    }

    /// Ends a creation, after its context has been opened if this process is a member.
    pub fn settle(&mut self, ticket: Ticket) {
        self.state.contexts.settle(ticket);
    }

    /// Receives that are posted still match. Other messages are dropped, now and when they come.
    pub fn close_context(&mut self, context: ContextId) {
        let state = &mut self.state;
        state.contexts.close(context);
        if state.unexpected.is_empty() {
            return;
        }
        let planes = [context.point_to_point(), context.collective()];
        let unreceived: Vec<_> =
            planes.iter().flat_map(|&plane| state.unexpected.in_context(plane)).collect();
        for key in unreceived {
            let message = state.withdraw_message(key);
            state.drop_message(message);
        }
        self.flush();
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    const MINTER: ProcessId = ProcessId { job: JobId(1), index: 3 };

    #[test]
    fn closed_contexts_are_refused_without_being_listed() {
        let (mut minter, mut member) = (Contexts::default(), Contexts::default());
        let mut closed = Vec::new();
        for _ in 0..100 {
            let tickets = (minter.expect(), member.expect());
            let context = minter.mint(MINTER);
            assert!(member.may_keep(context) && !closed.iter().any(|&old| member.may_keep(old)));
            member.open(context);
            minter.settle(tickets.0);
            member.settle(tickets.1);
            member.close(context);
            closed.push(context);
        }
        assert!(member.pasts[&MINTER].closed_since.is_empty() && member.waiting.is_empty());
    }

    #[test]
    fn a_creation_that_is_overtaken_still_keeps_its_messages() {
        // The member enters the first creation either before the second one ends, or after.
        for minter_is_done in [true, false] {
            let (mut minter, mut member) = (Contexts::default(), Contexts::default());
            let first = minter.expect();
            let slow = minter.mint(MINTER);
            let _unsettled = minter_is_done.then(|| {
                minter.settle(first);
                member.expect()
            });
            let (_second, ticket) = (minter.expect(), member.expect());
            let quick = minter.mint(MINTER);
            member.open(quick);
            member.settle(ticket);
            member.close(quick);
            assert!(member.may_keep(slow) && !member.may_keep(quick));
        }
    }
}
