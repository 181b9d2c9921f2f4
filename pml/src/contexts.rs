//! Which contexts are open, and what becomes of messages for the others.
//!
//! A message can come before its context is open here, and must be kept; or after it was closed,
//! and must be dropped. Nothing is remembered of closed contexts. Instead, creating one makes all
//! its members wait for each other, so a context that is neither open nor being created is closed.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{ContextId, Pml};

/// Stands for a context that is being created, and has no id yet.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "a ticket must be settled"]
pub struct Ticket(u64);

#[derive(Default)]
pub(crate) struct Contexts {
    open: FxHashSet<ContextId>,
    /// When the process is leaving, the one plane of one context that still takes messages.
    pub last_open: Option<ContextId>,
    minted: u64,
    tickets_issued: u64,
    unsettled: BTreeSet<u64>,
    /// Unknown contexts that have messages, and how many tickets there were when the first came.
    doubtful: FxHashMap<ContextId, u64>,
}

impl Contexts {
    pub fn may_keep(&mut self, context: ContextId) -> bool {
        if let Some(last) = self.last_open {
            return context == last;
        }
        let context = context.point_to_point();
        if self.open.contains(&context) {
            return true;
        }
        if !self.unsettled.is_empty() {
            self.doubtful.entry(context).or_insert(self.tickets_issued);
        }
        !self.unsettled.is_empty()
    }
}

impl Pml {
    /// A context id that no process has used or will use again.
    pub fn mint_context(&mut self) -> ContextId {
        let me = self.fabric.as_ref().expect("contexts are minted while the fabric is open").me();
        self.state.contexts.minted += 1;
        ContextId::minted(me, ContextId::FIRST_SERIAL + self.state.contexts.minted)
    }

    /// To be called on entering a creation, before anything is sent for it. No member may leave
    /// the creation before all have entered it.
    pub fn expect_context(&mut self) -> Ticket {
        let contexts = &mut self.state.contexts;
        contexts.unsettled.insert(contexts.tickets_issued);
        contexts.tickets_issued += 1;
        Ticket(contexts.tickets_issued - 1)
    }

    pub fn open_context(&mut self, context: ContextId) {
        self.state.contexts.open.insert(context.point_to_point());
        self.state.contexts.doubtful.remove(&context.point_to_point());
    }

    /// Ends a creation, after its context has been opened if this process is a member.
    pub fn settle(&mut self, ticket: Ticket) {
        let contexts = &mut self.state.contexts;
        contexts.unsettled.remove(&ticket.0);
        let oldest = contexts.unsettled.first().copied().unwrap_or(u64::MAX);
        let closed: Vec<_> = contexts.doubtful.extract_if(|_, &mut tickets| tickets <= oldest).collect();
        closed.into_iter().for_each(|(context, _)| self.close_context(context));
    }

    /// Receives that are posted still match. Other messages are dropped, now and when they come.
    pub fn close_context(&mut self, context: ContextId) {
        let (state, context) = (&mut self.state, context.point_to_point());
        state.contexts.open.remove(&context);
        if state.unexpected.is_empty() {
            return;
        }
        let planes = [context, context.collective()];
        let unreceived: Vec<_> =
            planes.iter().flat_map(|&plane| state.unexpected.in_context(plane)).collect();
        for key in unreceived {
            let message = state.withdraw_message(key);
            state.drop_message(message);
        }
        self.flush();
    }
}
