//! Where a packet goes: by LID on InfiniBand and by GID on RoCE, within one fabric and partition.

use weft_fabric::verbs::sys::*;

use super::queue_pairs::{FIRST_NUMBER, QueuePair};
use super::world::{Refusal, Verdict, World, require};
use super::{Path, Port};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PortId {
    pub card: usize,
    pub number: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Destination {
    Lid(u16),
    /// With its type.
    Gid(u32, [u8; 16]),
}

#[derive(Clone, Copy)]
pub struct Route {
    pub from: PortId,
    /// `None` if no port answers to the address.
    pub to: Option<PortId>,
    pub service_level: u8,
    pub global: Option<Global>,
}

#[derive(Clone, Copy)]
pub struct Global {
    index: u8,
    traffic_class: u8,
    /// The source's and the destination's.
    pub gids: [[u8; 16]; 2],
}

/// The subnet of an IPv4 address, or the prefix of another.
fn network(gid: &[u8; 16]) -> &[u8] {
    if is_v4(gid) { &gid[..14] } else { &gid[..8] }
}

pub fn is_v4(gid: &[u8; 16]) -> bool {
    std::net::Ipv6Addr::from(*gid).to_ipv4_mapped().is_some()
}

impl World {
    pub fn port(&self, id: PortId) -> &Port {
        &self.cards[id.card].device.ports[usize::from(id.number) - 1]
    }

    pub fn lid(&self, id: PortId) -> u16 {
        self.cards[id.card].addresses[usize::from(id.number) - 1].0
    }

    pub fn route(&self, context: usize, address: &ibv_ah_attr) -> Verdict<Route> {
        let from = self.port_of(context, address.port_num)?;
        let (port, grh) = (self.port(from), &address.grh);
        let find = |destination| self.destinations.get(&(port.fabric, destination)).copied();
        require!(address.sl < 16, "service level {}", address.sl);
        require!(port.is_roce || address.dlid != 0, "an InfiniBand address has no LID");
        require!(address.is_global != 0 || !port.needs_grh, "the port needs a global route header");
        let mut route = Route { from, to: None, service_level: address.sl, global: None };
        if address.is_global == 0 {
            route.to = find(Destination::Lid(address.dlid));
            return Ok(route);
        }
        let gap = || Refusal::Breach(format!("entry {} of the GID table is empty", grh.sgid_index));
        let &(index, kind, source) = port.gids.iter().find(|gid| gid.0 == grh.sgid_index).ok_or_else(gap)?;
        require!(grh.hop_limit > 1 || !port.is_roce, "a hop limit of {} passes no router", grh.hop_limit);
        let source = source.gid(self.cards[from.card].addresses[usize::from(from.number) - 1].1);
        route.global = Some(Global { index, traffic_class: grh.traffic_class, gids: [source, grh.dgid] });
        route.to = find(Destination::Gid(kind, grh.dgid))
            .filter(|_| network(&source) == network(&grh.dgid))
            .filter(|&to| port.is_roce || self.lid(to) == address.dlid);
        Ok(route)
    }

    pub fn create_address(&mut self, domain: usize, address: &ibv_ah_attr) -> Verdict<usize> {
        let route = self.route(self.domains[domain].context, address)?;
        self.domains[domain].users += 1;
        Ok(self.address_handles.add((domain, route)))
    }

    pub fn destroy_address(&mut self, id: usize) -> Verdict {
        self.domains[self.address_handles.remove(id).0].users -= 1;
        Ok(())
    }

    /// The queue pair that would get a packet from `sender`, whatever its state.
    pub fn reach(&self, sender: &QueuePair, route: &Route, number: u32) -> Option<usize> {
        let to = route.to.filter(|&to| self.port(to).is_active && self.port(route.from).is_active)?;
        let id = *self.cards[to.card].queue_pairs.get(number.checked_sub(FIRST_NUMBER)? as usize)?;
        let receiver = self.queue_pairs.get(id)?;
        // Two limited members of a partition do not hear each other.
        let (ours, theirs) = (sender.partition_key, receiver.partition_key);
        let shares_partition = (ours ^ theirs) & 0x7fff == 0 && (ours | theirs) & 0x8000 != 0;
        (receiver.port == Some(to) && receiver.kind == sender.kind && shares_partition).then_some(id)
    }

    pub fn record_path(&mut self, sender: usize, route: &Route) {
        let pair = &self.queue_pairs[sender];
        self.record.paths.insert(Path {
            device: self.cards[route.from.card].device.name,
            port: route.from.number,
            partition_key: pair.partition_key,
            service_level: route.service_level,
            global: route.global.map(|global| (global.index, global.traffic_class)),
            connection: pair.connection.as_ref().map(|connection| (connection.mtu_bytes, pair.timeout)),
        });
    }
}
