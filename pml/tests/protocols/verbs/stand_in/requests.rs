//! Send queues: what may be posted, who moves next, and how a request ends.

use weft_fabric::verbs::sys::*;

use super::completions::{Frees, failed};
use super::queue_pairs::IBV_QPS_ERR;
use super::world::{Refusal, Verdict, World, require};

pub const IBV_WC_LOC_PROT_ERR: u32 = 4;
pub const IBV_WC_REM_ACCESS_ERR: u32 = 10;
pub const IBV_WC_RNR_RETRY_EXC_ERR: u32 = 13;

#[derive(Clone, Copy)]
pub enum Aim {
    Memory(RdmaTarget),
    Datagram { address: usize, number: u32, queue_key: u32 },
}

pub struct Request {
    pub id: u64,
    pub opcode: u32,
    pub immediate: Option<u32>,
    pub is_signalled: bool,
    pub aim: Aim,
    pub bytes: usize,
    /// Empty if it is inline.
    pub pieces: Vec<ibv_sge>,
    /// Unless it is inline, this is read when the request goes out.
    pub data: Vec<u8>,
    /// How much of a write has landed.
    pub landed: usize,
}

/// The status of a failed request, and the breach if it was one.
pub struct Failure(pub u32, pub Option<Refusal>);

pub fn failing<T>(status: u32, verdict: Verdict<T>) -> Result<T, Failure> {
    verdict.map_err(|refusal| Failure(status, Some(refusal)))
}

impl World {
    /// `inline` holds the bytes of `pieces`, if the request has that flag.
    pub fn post(
        &mut self,
        id: usize,
        wr: &ibv_send_wr,
        aim: Aim,
        pieces: &[ibv_sge],
        inline: Vec<u8>,
    ) -> Verdict {
        let (pair, opcode) = (&self.queue_pairs[id], wr.opcode);
        let bytes = pieces.iter().map(|piece| piece.length as usize).sum();
        let is_inline = wr.send_flags & IBV_SEND_INLINE != 0;
        require!(matches!(pair.state, IBV_QPS_RTS | IBV_QPS_ERR), "a send in state {}", pair.state);
        require!(pair.used_slots < pair.slots, "a send queue of {} entries is full", pair.slots);
        require!(pieces.len() <= pair.pieces as usize, "a request in {} pieces", pieces.len());
        require!(inline.len() <= pair.inline_bytes as usize, "{bytes} bytes are too many to be inline");
        require!(opcode < IBV_WR_RDMA_READ || (opcode == IBV_WR_RDMA_READ && !is_inline), "opcode {opcode}");
        let port = self.port(pair.port.expect("it has left the reset state"));
        let most = if pair.kind == IBV_QPT_UD { port.mtu_bytes } else { port.message_bytes as usize };
        require!(bytes <= most, "a message of {bytes} bytes, where the port takes {most}");
        let is_signalled = pair.signals_all || wr.send_flags & IBV_SEND_SIGNALED != 0;
        if pair.kind == IBV_QPT_UD {
            require!(matches!(opcode, IBV_WR_SEND | IBV_WR_SEND_WITH_IMM), "a datagram with opcode {opcode}");
        } else if self.has_ready_stranger(id)? {
            self.record.requests += 1;
            self.record.signalled += usize::from(is_signalled);
            self.record.inline += usize::from(is_inline);
        }
        let pair = &mut self.queue_pairs[id];
        pair.requests.push_back(Request {
            id: wr.wr_id,
            opcode,
            immediate: matches!(opcode, IBV_WR_SEND_WITH_IMM | IBV_WR_RDMA_WRITE_WITH_IMM)
                .then_some(wr.imm_data),
            is_signalled,
            aim,
            bytes,
            pieces: if is_inline { Vec::new() } else { pieces.to_vec() },
            data: inline,
            landed: 0,
        });
        pair.used_slots += 1;
        self.requests += 1;
        if !std::mem::replace(&mut pair.is_busy, true) {
            self.busy.push(id);
        }
        Ok(())
    }

    /// What the pieces of the request at `at` hold now, unless it is inline.
    pub fn gather(&self, id: usize, at: usize) -> Result<Option<Vec<u8>>, Failure> {
        let pair = &self.queue_pairs[id];
        let (pieces, mut data) = (&pair.requests[at].pieces, Vec::new());
        for piece in pieces {
            data.extend_from_slice(failing(IBV_WC_LOC_PROT_ERR, self.local(pair.domain, piece, 0))?.read());
        }
        Ok((!pieces.is_empty()).then_some(data))
    }

    /// A few steps of any queue pairs, perhaps none, and more as more is waiting.
    pub fn advance(&mut self) {
        self.release_a_datagram();
        for _ in 0..self.random.usize(..=(3 + self.requests / 4).min(256)) {
            if self.busy.is_empty() {
                return;
            }
            let at = self.random.usize(..self.busy.len());
            let id = self.busy[at];
            let step = match self.queue_pairs.get_mut(id) {
                Some(pair) if pair.requests.is_empty() => {
                    pair.is_busy = false;
                    None
                }
                Some(pair) if pair.state == IBV_QPS_ERR => Some(Err(Failure(IBV_WC_WR_FLUSH_ERR, None))),
                Some(pair) if pair.kind == IBV_QPT_UD => Some(self.send_datagram(id)),
                Some(_) => Some(self.step_connection(id)),
                None => None,
            };
            match step {
                // So that the poller sees the write half done.
                Some(Ok(())) if self.queue_pairs[id].is_amid_write() => return,
                Some(Ok(())) => {}
                Some(Err(Failure(status, breach))) => {
                    breach.map(|breach| self.note(breach));
                    self.queue_pairs[id].state = IBV_QPS_ERR;
                    self.finish(id, status);
                }
                None => _ = self.busy.swap_remove(at),
            }
        }
    }

    /// Ends the oldest request. One that fails completes even if it is not signalled.
    pub fn finish(&mut self, id: usize, status: u32) {
        let pair = &mut self.queue_pairs[id];
        let request = pair.requests.pop_front().expect("it has a request");
        pair.issued = pair.issued.saturating_sub(1);
        pair.unsignalled += 1;
        self.requests -= 1;
        let completion = match (status, request.is_signalled) {
            (IBV_WC_SUCCESS, false) => return,
            (IBV_WC_SUCCESS, true) => {
                let opcode = [1, 1, 0, 0, 2][request.opcode as usize];
                ibv_wc { wr_id: request.id, qp_num: pair.number, opcode, ..Zeroed::ZERO }
            }
            _ => failed(request.id, status, pair.number, &mut self.random),
        };
        let (queue, slots) = (pair.send_completions, std::mem::take(&mut pair.unsignalled));
        self.complete(queue, completion, Frees::Sends { queue_pair: id, slots });
    }
}
