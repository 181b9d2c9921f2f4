//! Completion queues, and the channels that tell of them once.

use std::collections::VecDeque;
use std::sync::Arc;

use weft_fabric::verbs::sys::*;

use super::devices::MOST_COMPLETIONS;
use super::events::Bell;
use super::world::{Refusal, Verdict, World, require};

pub struct Channel {
    context: usize,
    pub bell: Arc<Bell>,
    events: VecDeque<usize>,
    users: usize,
}

/// The slots that come free when a completion is polled, and no sooner.
pub enum Frees {
    Sends { queue_pair: usize, slots: u32 },
    Receive { queue: usize },
}

pub struct CompletionQueue {
    pub context: usize,
    pub users: usize,
    /// The addresses of its C structure and of its owner's context, which events carry.
    pub names: (usize, usize),
    channel: Option<usize>,
    entries: VecDeque<(ibv_wc, Frees)>,
    room: usize,
    locked_bytes: usize,
    is_armed: bool,
    has_overrun: bool,
    unacknowledged: u32,
}

/// Only four fields of a failed completion mean anything.
pub fn failed(wr_id: u64, status: u32, qp_num: u32, random: &mut fastrand::Rng) -> ibv_wc {
    let opcode = [0, 1, 2, IBV_WC_RECV, IBV_WC_RECV_RDMA_WITH_IMM][random.usize(..5)];
    let (byte_len, imm_data) = (random.u32(..), random.u32(..));
    ibv_wc { wr_id, status, qp_num, opcode, byte_len, imm_data, vendor_err: 0x81, ..Zeroed::ZERO }
}

impl World {
    pub fn create_channel(&mut self, context: usize) -> usize {
        self.contexts[context].users += 1;
        let last = &mut self.processes[self.contexts[context].process].last_bell;
        let bell =
            last.upgrade().filter(|_| self.conditions.is_crowded).unwrap_or_else(|| Bell::new().into());
        *last = Arc::downgrade(&bell);
        self.channels.add(Channel { context, bell, events: VecDeque::new(), users: 0 })
    }

    pub fn destroy_channel(&mut self, channel: usize) -> Verdict {
        require!(self.channels[channel].users == 0, "a channel is destroyed before its completion queues");
        self.contexts[self.channels.remove(channel).context].users -= 1;
        Ok(())
    }

    pub fn create_completions(
        &mut self,
        context: usize,
        room: usize,
        channel: Option<usize>,
    ) -> Verdict<usize> {
        require!((1..=MOST_COMPLETIONS).contains(&room), "a completion queue of {room} entries");
        require!(channel.is_none_or(|id| self.channels[id].context == context), "another device's channel");
        let locked_bytes = self.lock(context, 64 * room)?;
        channel.inspect(|&id| self.channels[id].users += 1);
        self.contexts[context].users += 1;
        Ok(self.completion_queues.add(CompletionQueue {
            context,
            users: 0,
            names: (0, 0),
            channel,
            entries: VecDeque::new(),
            room,
            locked_bytes,
            is_armed: false,
            has_overrun: false,
            unacknowledged: 0,
        }))
    }

    pub fn destroy_completions(&mut self, id: usize) -> Verdict {
        let CompletionQueue { context, users, channel, locked_bytes, unacknowledged, .. } =
            self.completion_queues[id];
        require!(users == 0, "a completion queue is destroyed before its queue pairs");
        require!(unacknowledged == 0, "a completion queue is destroyed with unacknowledged events");
        if let Some(Channel { bell, events, users, .. }) = channel.map(|channel| &mut self.channels[channel])
        {
            events.retain(|&queue| queue != id || bell.answer(Some(())).is_err());
            *users -= 1;
        }
        self.completion_queues.remove(id);
        self.unlock(context, locked_bytes);
        self.contexts[context].users -= 1;
        Ok(())
    }

    pub fn complete(&mut self, id: usize, completion: ibv_wc, frees: Frees) {
        let queue = &mut self.completion_queues[id];
        if queue.entries.len() == queue.room {
            queue.has_overrun = true;
            let breach = format!("a completion queue of {} entries has overrun", queue.room);
            self.note(Refusal::Breach(breach));
            return;
        }
        queue.entries.push_back((completion, frees));
        if let (true, Some(channel)) = (std::mem::take(&mut queue.is_armed), queue.channel) {
            self.channels[channel].events.push_back(id);
            self.channels[channel].bell.ring();
        }
    }

    pub fn poll(&mut self, id: usize, most: usize, mut put: impl FnMut(usize, ibv_wc)) -> Verdict<usize> {
        self.advance();
        let queue = &mut self.completion_queues[id];
        if queue.has_overrun {
            return Err(Refusal::Limit(libc::EOVERFLOW));
        }
        let count = most.min(queue.entries.len());
        for (at, (completion, frees)) in queue.entries.drain(..count).enumerate() {
            put(at, completion);
            match frees {
                Frees::Sends { queue_pair, slots } => {
                    self.queue_pairs.get_mut(queue_pair).map(|pair| pair.used_slots -= slots)
                }
                Frees::Receive { queue } => {
                    self.receive_queues.get_mut(queue).map(|queue| queue.used_slots -= 1)
                }
            };
        }
        self.record.most_polled = self.record.most_polled.max(count);
        Ok(count)
    }

    /// What is in the queue already makes no event.
    pub fn arm(&mut self, id: usize, solicited_only: bool) -> Verdict {
        require!(!solicited_only, "solicited events are not modelled");
        self.completion_queues[id].is_armed = true;
        Ok(())
    }

    pub fn take_completion_event(&mut self, channel: usize) -> Verdict<(usize, usize)> {
        let Channel { bell, events, .. } = &mut self.channels[channel];
        let queue = &mut self.completion_queues[bell.answer(events.pop_front())?];
        queue.unacknowledged += 1;
        Ok(queue.names)
    }

    pub fn acknowledge(&mut self, id: usize, events: u32) -> Verdict {
        let unacknowledged = &mut self.completion_queues[id].unacknowledged;
        require!(events <= *unacknowledged, "{events} events are acknowledged, of {unacknowledged}");
        *unacknowledged -= events;
        Ok(())
    }
}
