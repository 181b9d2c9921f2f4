//! Opening devices, and what they say about themselves.

use std::ffi::c_char;
use std::os::unix::ffi::OsStrExt;
use std::sync::Weak;

use weft_fabric::verbs::sys::*;

use super::Device;
use super::events::Bell;
use super::routes::{Destination, PortId};
use super::world::{Refusal, Verdict, World, require, within_limit};

pub const MOST_REQUESTS: u32 = 16_384;
pub const MOST_COMPLETIONS: usize = 1 << 20;
const GID_TABLE_ENTRIES: i32 = 16;
const IBV_PORT_DOWN: u32 = 1;

pub struct Card {
    pub host: usize,
    pub device: Device,
    /// For each port, its LID and its number in the cluster.
    pub addresses: Vec<(u16, u16)>,
    /// By number. All cards count from the same, so a packet on the wrong fabric finds a queue pair.
    pub queue_pairs: Vec<usize>,
    pub live_queue_pairs: usize,
    /// One for all its contexts, to spare descriptors.
    pub bell: Bell,
}

#[derive(Default)]
pub struct Process {
    pub host: usize,
    pub locked_bytes: usize,
    pub is_fork_safe: bool,
    pub last_bell: Weak<Bell>,
}

pub struct Context {
    pub card: usize,
    pub process: usize,
    pub users: usize,
    pub event: Option<u32>,
}

fn c_text<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|at| text.get(at).map_or(0, |&byte| byte as c_char))
}

impl World {
    pub fn install(&mut self, host: usize, device: Device) {
        let mut addresses = Vec::new();
        for (number, port) in (1..).zip(&device.ports) {
            let earlier = || self.cards.iter().flat_map(|card| &card.device.ports);
            let earlier = || earlier().chain(&device.ports[..addresses.len()]);
            let lid = 1 + earlier().filter(|other| other.fabric == port.fabric).count() as u16;
            let nth = 1 + earlier().count() as u16;
            addresses.push((if port.is_roce { 0 } else { lid }, nth));
            let gids = port.gids.iter().map(|&(_, kind, address)| Destination::Gid(kind, address.gid(nth)));
            let id = PortId { card: self.cards.len(), number };
            self.destinations.extend(gids.chain([Destination::Lid(lid)]).map(|to| ((port.fabric, to), id)));
        }
        let bell = Bell::new();
        self.cards.push(Card { host, device, addresses, queue_pairs: Vec::new(), live_queue_pairs: 0, bell });
    }

    pub fn describe(&self, card: usize) -> ibv_device {
        let device = &self.cards[card].device;
        let folder = self.sysfs.join(if device.is_near { "near" } else { "far" });
        ibv_device {
            _ops: [0; 2],
            node_type: 1,
            transport_type: IBV_TRANSPORT_IB,
            name: c_text(device.name.as_bytes()),
            dev_name: c_text(b"uverbs"),
            dev_path: c_text(b""),
            ibdev_path: c_text(folder.as_os_str().as_bytes()),
        }
    }

    pub fn device(&self, context: usize) -> &Device {
        &self.cards[self.contexts[context].card].device
    }

    pub fn port_of(&self, context: usize, number: u8) -> Verdict<PortId> {
        let Device { name, ports, .. } = self.device(context);
        require!((1..=ports.len()).contains(&number.into()), "{name} has no port {number}");
        Ok(PortId { card: self.contexts[context].card, number })
    }

    pub fn close_device(&mut self, context: usize) -> Verdict {
        let users = self.contexts[context].users;
        require!(users == 0, "a device is closed with {users} domains, queues or channels left");
        self.contexts.remove(context);
        Ok(())
    }

    pub fn query_device(&self, context: usize) -> ibv_device_attr {
        let device = self.device(context);
        ibv_device_attr {
            max_qp: device.queue_pairs as i32,
            max_qp_wr: MOST_REQUESTS as i32,
            max_cqe: MOST_COMPLETIONS as i32,
            max_qp_rd_atom: device.reads_at_once.into(),
            max_qp_init_rd_atom: device.reads_at_once.into(),
            max_srq: 1 << 16,
            max_srq_wr: MOST_REQUESTS as i32,
            max_srq_sge: 1,
            max_pkeys: 128,
            phys_port_cnt: device.ports.len() as u8,
            ..Zeroed::ZERO
        }
    }

    pub fn query_port(&self, context: usize, number: u8) -> Verdict<ibv_port_attr> {
        let id = self.port_of(context, number)?;
        let port = self.port(id);
        Ok(ibv_port_attr {
            state: if port.is_active { IBV_PORT_ACTIVE } else { IBV_PORT_DOWN },
            max_mtu: 5,
            active_mtu: port.mtu_bytes.ilog2() - 7,
            gid_tbl_len: GID_TABLE_ENTRIES,
            max_msg_sz: port.message_bytes,
            pkey_tbl_len: port.partition_keys.len() as u16,
            lid: self.lid(id),
            sm_lid: (!port.is_roce).into(),
            active_width: 2,
            active_speed: port.speed,
            link_layer: if port.is_roce { IBV_LINK_LAYER_ETHERNET } else { IBV_LINK_LAYER_INFINIBAND },
            flags: if port.needs_grh { IBV_QPF_GRH_REQUIRED } else { 0 },
            ..Zeroed::ZERO
        })
    }

    pub fn gid_table(&self, context: usize, room: usize) -> Verdict<Vec<ibv_gid_entry>> {
        let Card { device, addresses, .. } = &self.cards[self.contexts[context].card];
        let mut entries = Vec::new();
        for ((port_num, port), &(_, nth)) in (1..).zip(&device.ports).zip(addresses) {
            entries.extend(port.gids.iter().map(|&(index, gid_type, address)| ibv_gid_entry {
                gid: address.gid(nth),
                gid_index: index.into(),
                port_num,
                gid_type,
                ndev_ifindex: if port.is_roce { 1 + port_num } else { 0 },
                ..Zeroed::ZERO
            }));
        }
        within_limit(entries.len() <= room, libc::EINVAL).map(|()| entries)
    }

    pub fn partition_index(&self, context: usize, number: u8, key: u16) -> Verdict<usize> {
        let keys = &self.port(self.port_of(context, number)?).partition_keys;
        keys.iter().position(|&known| known == key).ok_or(Refusal::Limit(libc::ENOENT))
    }

    pub fn raise(&mut self, card: usize, event: u32) {
        for context in self.contexts.iter_mut().filter(|context| context.card == card) {
            context.event = Some(event);
            self.cards[card].bell.ring();
        }
    }

    /// Until it is acknowledged, the event counts as a user.
    pub fn take_event(&mut self, context: usize) -> Verdict<u32> {
        let context = &mut self.contexts[context];
        self.cards[context.card].bell.answer(context.event.take()).inspect(|_| context.users += 1)
    }
}
