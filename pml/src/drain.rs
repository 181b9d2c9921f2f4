//! Leaving in good order: nothing that this process has sent is lost, and nobody waits for it.

use weft_fabric::Fabric;

use crate::receive::Message;
use crate::request::{Cancel, Request, Stage};
use crate::wire::Header;
use crate::{ContextId, Pml};

impl Pml {
    /// For when no process will post another receive outside the context `spared`: drops the
    /// messages that nobody has received, now and when they come, so that their senders can finish.
    pub fn refuse_messages(&mut self, spared: ContextId) {
        let state = &mut self.state;
        state.contexts.last_open = Some(spared);
        let unwanted =
            |(key, message): (_, &Message)| (message.heading.envelope.context != spared).then_some(key);
        for key in state.messages.iter().filter_map(unwanted).collect::<Vec<_>>() {
            if state.messages[key].claimed_by.is_none() {
                state.unexpected.remove(key);
            }
            state.messages.remove(key).into_iter().for_each(|message| state.drop_message(message));
        }
        self.flush();
    }

    /// Whether every send, and every receive that has matched, is finished.
    pub fn is_settled(&self) -> bool {
        let is_settled = |request: &Request| {
            matches!(request.stage, Stage::Posted | Stage::Finished) && request.cancel != Cancel::Asked
        };
        self.state.active.is_empty() && self.state.requests.iter().all(|(_, request)| is_settled(request))
    }

    /// Whether there are frames that only polling would send. Their requests may be complete.
    pub fn holds_frames(&self) -> bool {
        !self.state.active.is_empty() || self.fabric.as_ref().is_some_and(Fabric::holds_frames)
    }

    pub fn has_let_go(&self) -> bool {
        self.is_settled() && !self.holds_frames()
    }

    /// For when it is settled and nobody will take a result: drops all requests, and claimed messages.
    pub fn forget_requests(&mut self) {
        let state = &mut self.state;
        if let Some(fabric) = &mut self.fabric {
            state.spent_exposures.drain(..).for_each(|send| fabric.conceal(send.to_bits()));
        }
        state.requests.clear();
        state.posted = Default::default();
        let claimed = |(key, message): (_, &Message)| message.claimed_by.map(|_| key);
        for key in state.messages.iter().filter_map(claimed).collect::<Vec<_>>() {
            state.messages.remove(key).into_iter().for_each(|message| state.drop_message(message));
        }
        self.flush();
    }

    /// Closes the transports, and goes on as `next`, which is unused. Keys from before stay stale.
    pub fn replace(&mut self, next: Pml) {
        let Pml { fabric, state } = std::mem::replace(self, next);
        drop(fabric);
        (self.state.requests, self.state.messages) = (state.requests, state.messages);
        self.state.requests.clear();
        self.state.messages.clear();
    }

    /// Asks every peer that has been sent to for word that it has handled all of it.
    pub fn start_drain(&mut self) {
        for id in self.fabric.as_ref().map(Fabric::peers).unwrap_or_default() {
            if self.state.peer(id).sent != 0 {
                self.state.tell(id, Header::Drain);
                self.state.undrained += 1;
            }
        }
        self.flush();
    }

    pub fn is_drained(&self) -> bool {
        self.state.undrained == 0 && self.state.active.is_empty()
    }
}
