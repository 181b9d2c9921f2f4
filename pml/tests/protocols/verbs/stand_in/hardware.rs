//! What a test says about the cards in its hosts.

use std::net::{Ipv4Addr, Ipv6Addr};

use weft_fabric::verbs::sys::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    LinkLocal,
    /// In 10.N.0.0/16.
    V4(u8),
    V6,
}

impl Address {
    /// The GID of the `nth` port of the cluster. Link-local ones have InfiniBand's default subnet prefix.
    pub(super) fn gid(self, nth: u16) -> [u8; 16] {
        let [high, low] = nth.to_be_bytes();
        match self {
            Address::LinkLocal => Ipv6Addr::new(0xfe80, 0, 0, 0, 2, 0xc9ff, 0xfe00, nth),
            Address::V4(subnet) => Ipv4Addr::new(10, subnet, high, low).to_ipv6_mapped(),
            Address::V6 => Ipv6Addr::new(0xfd00, 0, 0, 1, 0, 0, 0, nth),
        }
        .octets()
    }
}

#[derive(Clone)]
pub struct Port {
    /// Only ports with the same number reach each other. Each fabric counts its LIDs from 1.
    pub fabric: u8,
    pub is_roce: bool,
    pub is_active: bool,
    pub needs_grh: bool,
    /// Index, type and address.
    pub gids: Vec<(u8, u32, Address)>,
    pub partition_keys: Vec<u16>,
    pub mtu_bytes: usize,
    /// Of each of four lanes: [`EDR`] or [`HDR`].
    pub speed: u8,
    pub message_bytes: u32,
}

pub const EDR: u8 = 32;
pub const HDR: u8 = 64;

impl Port {
    pub fn infiniband() -> Port {
        Port {
            fabric: 0,
            is_roce: false,
            is_active: true,
            needs_grh: false,
            gids: vec![(0, IBV_GID_TYPE_IB, Address::LinkLocal)],
            partition_keys: vec![0xffff],
            mtu_bytes: 4096,
            speed: EDR,
            message_bytes: 1 << 30,
        }
    }

    pub fn roce() -> Port {
        let gids = vec![
            (0, IBV_GID_TYPE_ROCE_V1, Address::LinkLocal),
            (1, IBV_GID_TYPE_ROCE_V2, Address::LinkLocal),
            (4, IBV_GID_TYPE_ROCE_V1, Address::V4(0)),
            (5, IBV_GID_TYPE_ROCE_V2, Address::V4(0)),
        ];
        Port { fabric: 100, is_roce: true, needs_grh: true, gids, mtu_bytes: 1024, ..Port::infiniband() }
    }
}

#[derive(Clone)]
pub struct Device {
    pub name: &'static str,
    pub ports: Vec<Port>,
    /// To the cores that the test runs on.
    pub is_near: bool,
    /// If not, the last byte of a write lands first.
    pub writes_in_order: bool,
    pub inline_bytes: u32,
    pub queue_pairs: usize,
    pub reads_at_once: u8,
    pub pages_on_demand: bool,
    /// Flips a bit in whatever a connection brings it.
    pub corrupts: bool,
}

impl Device {
    pub fn new(name: &'static str, port: Port) -> Device {
        Device {
            name,
            ports: vec![port],
            is_near: true,
            writes_in_order: true,
            inline_bytes: 512,
            queue_pairs: 100_000,
            reads_at_once: 16,
            pages_on_demand: true,
            corrupts: false,
        }
    }
}

/// What holds for a whole cluster.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub seed: u64,
    /// Of a thousand datagrams, how many are lost. As many again are overtaken.
    pub loss_per_mille: u16,
    /// For each process.
    pub locked_bytes: usize,
    /// For thousands of processes. Posting a receive does not spoil its buffer, which would make a page
    /// resident, and a process's channels share a descriptor, so only one of them may be slept on.
    pub is_crowded: bool,
}

impl Conditions {
    pub const CALM: Conditions =
        Conditions { seed: 0, loss_per_mille: 0, locked_bytes: usize::MAX, is_crowded: false };
}

impl Default for Conditions {
    fn default() -> Conditions {
        Conditions::CALM
    }
}
