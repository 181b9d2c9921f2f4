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
