//! Making queue pairs, and their way from reset to ready to send.

use std::collections::VecDeque;
use std::ffi::c_int;

use weft_fabric::verbs::sys::*;

use super::devices::MOST_REQUESTS;
use super::requests::Request;
use super::routes::{PortId, Route};
use super::world::{Refusal, Verdict, World, require, within_limit};

pub const FIRST_NUMBER: u32 = 0x48;
pub const IBV_QPS_RESET: u32 = 0;
pub const IBV_QPS_ERR: u32 = 6;

pub struct Connection {
    pub route: Route,
    pub peer_number: u32,
    pub mtu_bytes: usize,
    pub expected_psn: u32,
    pub reads_served: u8,
}

#[derive(Default)]
pub struct QueuePair {
    pub kind: u32,
    pub number: u32,
    pub state: u32,
    pub domain: usize,
    pub process: usize,
    pub send_completions: usize,
    pub receive_completions: usize,
    pub receives: usize,
    pub shares_receives: bool,
    pub signals_all: bool,
    pub slots: u32,
    pub pieces: u32,
    pub inline_bytes: u32,
    pub locked_bytes: usize,

    pub port: Option<PortId>,
    pub partition_key: u16,
    pub queue_key: u32,
    pub access: u32,
    pub connection: Option<Connection>,
    pub first_psn: u32,
    pub timeout: u8,
    pub waits_for_receives: bool,
    pub reads_at_once: u8,

    pub requests: VecDeque<Request>,
    /// How many of the requests have gone out. They complete later.
    pub issued: usize,
    pub used_slots: u32,
    /// Finished requests whose slots wait for a signalled one.
    pub unsignalled: u32,
    pub is_busy: bool,
}

/// The attributes that a change of state needs. Others are refused too, though a few are optional.
fn attributes_for(kind: u32, from: u32, to: u32) -> Option<c_int> {
    const PLACE: c_int = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    const PEER: c_int = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    const RETRIES: c_int = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
    let needed = match (kind, from, to) {
        (IBV_QPT_RC, IBV_QPS_RESET, IBV_QPS_INIT) => PLACE | IBV_QP_ACCESS_FLAGS,
        (IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_RTR) => PEER | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        (IBV_QPT_RC, IBV_QPS_RTR, IBV_QPS_RTS) => RETRIES | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
        (IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT) => PLACE | IBV_QP_QKEY,
        (IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_RTR) => 0,
        (IBV_QPT_UD, IBV_QPS_RTR, IBV_QPS_RTS) => IBV_QP_SQ_PSN,
        _ => return None,
    };
    Some(needed | IBV_QP_STATE)
}

impl World {
    /// `completions` are for sends and for receives.
    pub fn create_queue_pair(
        &mut self,
        domain: usize,
        wanted: &ibv_qp_init_attr,
        completions: [usize; 2],
        shared: Option<usize>,
    ) -> Verdict<usize> {
        let (context, cap) = (self.domains[domain].context, wanted.cap);
        let is_ours = |&queue: &usize| self.completion_queues[queue].context == context;
        require!(completions.iter().all(is_ours), "another device's completion queue");
        require!(
            shared.is_none_or(|id| self.receive_queues[id].domain == domain),
            "another domain's receives"
        );
        require!(cap.max_send_wr <= MOST_REQUESTS, "a send queue of {} entries", cap.max_send_wr);
        let (card, device) = (self.contexts[context].card, self.device(context));
        within_limit(cap.max_inline_data <= device.inline_bytes, libc::EINVAL)?;
        within_limit(self.cards[card].live_queue_pairs < device.queue_pairs, libc::ENOMEM)?;
        let slot_bytes = 64 + cap.max_inline_data.next_multiple_of(64);
        let locked_bytes = self.lock(context, (cap.max_send_wr * slot_bytes) as usize)?;
        let receives = shared
            .map_or_else(|| self.create_receives(domain, cap.max_recv_wr, cap.max_recv_sge), Ok)
            .inspect_err(|_| self.unlock(context, locked_bytes))?;
        self.receive_queues[receives].users += 1;
        completions.iter().for_each(|&queue| self.completion_queues[queue].users += 1);
        self.domains[domain].users += 1;
        let card = &mut self.cards[card];
        let number = FIRST_NUMBER + card.queue_pairs.len() as u32;
        card.queue_pairs.push(self.queue_pairs.next_id());
        card.live_queue_pairs += 1;
        self.record.peak_queue_pairs = self.record.peak_queue_pairs.max(card.live_queue_pairs);
        Ok(self.queue_pairs.add(QueuePair {
            kind: wanted.qp_type,
            number,
            domain,
            process: self.contexts[context].process,
            send_completions: completions[0],
            receive_completions: completions[1],
            receives,
            shares_receives: shared.is_some(),
            signals_all: wanted.sq_sig_all != 0,
            slots: cap.max_send_wr,
            pieces: cap.max_send_sge,
            inline_bytes: cap.max_inline_data,
            locked_bytes,
            ..QueuePair::default()
        }))
    }

    /// What it has not sent is lost.
    pub fn destroy_queue_pair(&mut self, id: usize) -> Verdict {
        let pair = self.queue_pairs.remove(id);
        let context = self.domains[pair.domain].context;
        self.requests -= pair.requests.len();
        self.unlock(context, pair.locked_bytes);
        self.cards[self.contexts[context].card].live_queue_pairs -= 1;
        self.domains[pair.domain].users -= 1;
        self.completion_queues[pair.send_completions].users -= 1;
        self.completion_queues[pair.receive_completions].users -= 1;
        self.receive_queues[pair.receives].users -= 1;
        if pair.shares_receives { Ok(()) } else { self.destroy_receives(pair.receives) }
    }

    pub fn modify(&mut self, id: usize, wanted: &ibv_qp_attr, mask: c_int) -> Verdict {
        let QueuePair { kind, state, domain, .. } = self.queue_pairs[id];
        let (context, next) = (self.domains[domain].context, wanted.qp_state);
        let needed = attributes_for(kind, state, next);
        require!(needed == Some(mask), "from state {state} to {next} takes {needed:x?}, not {mask:#x}");
        require!((wanted.sq_psn | wanted.rq_psn) < 1 << 24, "a sequence number has 24 bits");
        let most_reads = self.device(context).reads_at_once;
        match (kind, next) {
            (_, IBV_QPS_INIT) => self.place(id, self.port_of(context, wanted.port_num)?, wanted)?,
            (IBV_QPT_RC, IBV_QPS_RTR) => {
                require!(wanted.max_dest_rd_atomic <= most_reads, "the device serves {most_reads} reads");
                self.connect(id, self.route(context, &wanted.ah_attr)?, wanted)?;
            }
            (IBV_QPT_RC, _) => {
                require!(wanted.max_rd_atomic <= most_reads, "the device makes {most_reads} reads at once");
                require!((1..32).contains(&wanted.timeout), "timeout {} never ends", wanted.timeout);
                require!((wanted.retry_cnt | wanted.rnr_retry) < 8, "a retry count has 3 bits");
                let pair = &mut self.queue_pairs[id];
                (pair.first_psn, pair.timeout) = (wanted.sq_psn, wanted.timeout);
                (pair.waits_for_receives, pair.reads_at_once) = (wanted.rnr_retry == 7, wanted.max_rd_atomic);
            }
            _ => {}
        }
        self.queue_pairs[id].state = next;
        Ok(())
    }

    fn place(&mut self, id: usize, port: PortId, wanted: &ibv_qp_attr) -> Verdict {
        let key = self.port(port).partition_keys.get(usize::from(wanted.pkey_index));
        let key = *key.ok_or_else(|| Refusal::Breach(format!("no partition {}", wanted.pkey_index)))?;
        require!(wanted.qkey < 1 << 31, "a queue key with its top bit set needs privilege");
        let pair = &mut self.queue_pairs[id];
        (pair.port, pair.partition_key) = (Some(port), key);
        (pair.queue_key, pair.access) = (wanted.qkey, wanted.qp_access_flags);
        Ok(())
    }

    fn connect(&mut self, id: usize, route: Route, wanted: &ibv_qp_attr) -> Verdict {
        require!(self.queue_pairs[id].port == Some(route.from), "the address is for another port");
        require!((1..=5).contains(&wanted.path_mtu), "{} is no MTU", wanted.path_mtu);
        require!((1..32).contains(&wanted.min_rnr_timer), "an RNR timer of 0 means 655 ms");
        let mtu_bytes = 128 << wanted.path_mtu;
        let fits = |port| mtu_bytes <= self.port(port).mtu_bytes;
        require!(fits(route.from) && route.to.is_none_or(fits), "a port's MTU is below {mtu_bytes}");
        self.queue_pairs[id].connection = Some(Connection {
            route,
            peer_number: wanted.dest_qp_num,
            mtu_bytes,
            expected_psn: wanted.rq_psn,
            reads_served: wanted.max_dest_rd_atomic,
        });
        Ok(())
    }

    pub fn own_receives(&self, id: usize) -> Verdict<usize> {
        let pair = &self.queue_pairs[id];
        require!(!pair.shares_receives, "a receive is posted past the shared queue");
        require!(pair.state != IBV_QPS_RESET, "a receive is posted in the reset state");
        Ok(pair.receives)
    }
}
