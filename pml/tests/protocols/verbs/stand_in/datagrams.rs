//! Datagrams, which are lost, overtaken, and dropped where no receive waits.

use weft_fabric::verbs::sys::*;

use super::receives::{IBV_WC_GRH, IBV_WC_WITH_IMM};
use super::requests::{Aim, Failure, IBV_WC_LOC_PROT_ERR, failing};
use super::routes::{Route, is_v4};
use super::world::{Refusal, Verdict, World, require};

const HEADER_BYTES: usize = 40;

pub struct Datagram {
    receiver: usize,
    header: [u8; HEADER_BYTES],
    data: Vec<u8>,
    completion: ibv_wc,
}

/// What comes before the payload: an IPv6 header, an IPv4 one at the end, or rubbish.
fn header(route: &Route) -> [u8; HEADER_BYTES] {
    let mut header = [0xa5; HEADER_BYTES];
    match route.global.map(|global| global.gids) {
        Some([from, to]) if is_v4(&from) => {
            header[20] = 0x45;
            header[32..].copy_from_slice(&[&from[12..], &to[12..]].concat());
        }
        Some(gids) => {
            header[0] = 0x60;
            header[8..].copy_from_slice(gids.as_flattened());
        }
        None => {}
    }
    header
}

impl World {
    fn route_of(&self, id: usize, address: usize, bytes: usize) -> Verdict<Route> {
        let gone = || Refusal::Breach("an address handle is destroyed before its send completes".to_owned());
        let (&(domain, route), pair) =
            (self.address_handles.get(address).ok_or_else(gone)?, &self.queue_pairs[id]);
        require!(domain == pair.domain, "an address handle of another protection domain");
        require!(pair.port == Some(route.from), "an address handle for another port");
        require!(
            route.to.is_none_or(|to| bytes <= self.port(to).mtu_bytes),
            "{bytes} bytes pass the peer's MTU"
        );
        Ok(route)
    }

    pub fn send_datagram(&mut self, id: usize) -> Result<(), Failure> {
        let gathered = self.gather(id, 0)?;
        let request = &mut self.queue_pairs[id].requests[0];
        let Aim::Datagram { address, number, queue_key } = request.aim else { unreachable!() };
        let (data, immediate) =
            (gathered.unwrap_or_else(|| std::mem::take(&mut request.data)), request.immediate);
        let route = failing(IBV_WC_LOC_PROT_ERR, self.route_of(id, address, data.len()))?;
        self.finish(id, IBV_WC_SUCCESS);
        let pair = &self.queue_pairs[id];
        let has_key = |&receiver: &usize| self.queue_pairs[receiver].queue_key == queue_key;
        let Some(receiver) = self.reach(pair, &route, number).filter(has_key) else { return Ok(()) };
        let completion = ibv_wc {
            opcode: IBV_WC_RECV,
            byte_len: (HEADER_BYTES + data.len()) as u32,
            imm_data: immediate.unwrap_or(!0),
            src_qp: pair.number,
            wc_flags: immediate.map_or(0, |_| IBV_WC_WITH_IMM) | route.global.map_or(0, |_| IBV_WC_GRH),
            slid: self.lid(route.from),
            sl: route.service_level,
            ..Zeroed::ZERO
        };
        let datagram = Datagram { receiver, header: header(&route), data, completion };
        if pair.process == self.queue_pairs[receiver].process {
            self.deliver(datagram);
            return Ok(());
        }
        self.record_path(id, &route);
        self.record.datagrams += 1;
        match self.random.u16(..1000).checked_div(self.conditions.loss_per_mille) {
            Some(0) => self.record.lost_datagrams += 1,
            Some(1) => self.delayed.push(datagram),
            _ => self.deliver(datagram),
        }
        Ok(())
    }

    pub fn release_a_datagram(&mut self) {
        if !self.delayed.is_empty() && self.random.u8(..16) == 0 {
            let datagram = self.delayed.swap_remove(self.random.usize(..self.delayed.len()));
            self.deliver(datagram);
        }
    }

    fn deliver(&mut self, Datagram { receiver, header, data, completion }: Datagram) {
        let state = self.queue_pairs.get(receiver).map(|pair| pair.state);
        if !matches!(state, Some(IBV_QPS_RTR | IBV_QPS_RTS)) || !self.can_receive(receiver) {
            self.record.lost_datagrams += 1;
        } else if let Err(breach) = self.receive(receiver, &[&header, &data], completion) {
            self.note(breach);
        }
    }
}
