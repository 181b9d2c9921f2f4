//! Receive queues, shared or a queue pair's own.

use std::collections::VecDeque;

use weft_fabric::verbs::sys::*;

use super::completions::Frees;
use super::devices::MOST_REQUESTS;
use super::world::{Verdict, World, require};

pub const IBV_WC_GRH: u32 = 1;
pub const IBV_WC_WITH_IMM: u32 = 2;

pub struct ReceiveQueue {
    pub domain: usize,
    pub users: usize,
    pub used_slots: u32,
    pub posted: VecDeque<(u64, Option<ibv_sge>)>,
    room: u32,
    locked_bytes: usize,
}

impl World {
    pub fn create_receives(&mut self, domain: usize, room: u32, pieces: u32) -> Verdict<usize> {
        require!(room <= MOST_REQUESTS && pieces <= 1, "a receive queue of {room} times {pieces} pieces");
        let locked_bytes = self.lock(self.domains[domain].context, 32 * room as usize)?;
        self.domains[domain].users += 1;
        let posted = VecDeque::new();
        Ok(self.receive_queues.add(ReceiveQueue {
            domain,
            users: 0,
            used_slots: 0,
            posted,
            room,
            locked_bytes,
        }))
    }

    pub fn destroy_receives(&mut self, id: usize) -> Verdict {
        require!(self.receive_queues[id].users == 0, "a shared receive queue is destroyed while in use");
        let ReceiveQueue { domain, locked_bytes, .. } = self.receive_queues.remove(id);
        self.unlock(self.domains[domain].context, locked_bytes);
        self.domains[domain].users -= 1;
        Ok(())
    }

    pub fn post_receive(&mut self, id: usize, wr_id: u64, pieces: &[ibv_sge]) -> Verdict {
        let ReceiveQueue { domain, used_slots, room, .. } = self.receive_queues[id];
        require!(used_slots < room, "a receive queue of {room} entries is full");
        require!(pieces.len() <= 1, "a receive in {} pieces", pieces.len());
        if let (false, [piece]) = (self.conditions.is_crowded, pieces) {
            let span = self.local(domain, piece, IBV_ACCESS_LOCAL_WRITE)?;
            span.write(0, &[0xdb; 128][..span.bytes.min(128)]);
        }
        let queue = &mut self.receive_queues[id];
        queue.posted.push_back((wr_id, pieces.first().copied()));
        queue.used_slots += 1;
        Ok(())
    }

    pub fn can_receive(&self, queue_pair: usize) -> bool {
        !self.receive_queues[self.queue_pairs[queue_pair].receives].posted.is_empty()
    }

    /// Puts `parts` into the queue pair's next receive, and completes that.
    pub fn receive(&mut self, queue_pair: usize, parts: &[&[u8]], completion: ibv_wc) -> Verdict {
        let pair = &self.queue_pairs[queue_pair];
        let (queue, completions, qp_num) = (pair.receives, pair.receive_completions, pair.number);
        let (wr_id, piece) = self.receive_queues[queue].posted.pop_front().expect("it can receive");
        let bytes: usize = parts.iter().map(|part| part.len()).sum();
        let room = piece.map_or(0, |piece| piece.length as usize);
        require!(bytes <= room, "{bytes} bytes came for a receive of {room}");
        if let Some(piece) = piece {
            let span = self.local(self.receive_queues[queue].domain, &piece, IBV_ACCESS_LOCAL_WRITE)?;
            parts.iter().fold(0, |at, part| {
                span.write(at, part);
                at + part.len()
            });
        }
        self.complete(completions, ibv_wc { wr_id, qp_num, ..completion }, Frees::Receive { queue });
        Ok(())
    }
}
