//! Finding this host's usable ports, and how each is addressed.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_os::settings;

use super::objects::Device;
use super::sys::*;
use super::{Options, Problem};
use crate::FabricError;

/// Ports can reach each other only if they are of one kind. The best is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Network {
    RoceV1,
    RoceV2LinkLocal,
    RoceV2Ipv6,
    RoceV2Ipv4,
    InfiniBand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub gid: [u8; 16],
    pub lid: u16,
    pub mtu_bytes: u16,
    /// Whether packets need a global route header, as all do on RoCE.
    pub is_global: bool,
}

/// What peers choose a port by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Description {
    /// As in `WEFT_DEVICE`.
    pub name: String,
    pub network: Network,
    pub address: Address,
    pub gigabits: u16,
    pub is_near: bool,
}

#[derive(Clone)]
pub struct Port {
    pub device: Arc<Device>,
    /// The device's place among those that this process has opened.
    pub device_number: u8,
    pub number: u8,
    pub description: Description,
    pub partition_index: u16,
    pub most_transfer_bytes: usize,
    way: ibv_ah_attr,
}

impl std::ops::Deref for Port {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, ip) = (&self.name, Ipv6Addr::from(self.address.gid).to_canonical());
        match self.network {
            Network::InfiniBand => write!(f, "{name} (InfiniBand, LID {})", self.address.lid),
            Network::RoceV1 => write!(f, "{name} (RoCE v1, {ip})"),
            _ => write!(f, "{name} (RoCE v2, {ip})"),
        }
    }
}

impl Port {
    pub fn way_to(&self, theirs: &Address) -> ibv_ah_attr {
        let is_global = (self.address.is_global || theirs.is_global).into();
        let grh = ibv_global_route { dgid: theirs.gid, ..self.way.grh };
        ibv_ah_attr { grh, dlid: theirs.lid, is_global, ..self.way }
    }

    /// Its state now, in the library's words.
    pub fn state(&self) -> String {
        let state = self.device.port(self.number).map_or(0, |port| port.state);
        describe(self.device.api.port_state_str, state)
    }
}

/// Each port that the settings allow, or why it cannot be used. `own_ip` is known to reach the other hosts.
pub fn survey(
    api: &'static Api,
    options: &Options,
    own_ip: Option<IpAddr>,
) -> Result<Vec<Result<Port, Problem>>, FabricError> {
    let allows = |name: &str, number: Option<u8>| {
        let names_it = |(wanted, port): &(String, Option<u8>)| {
            wanted.eq_ignore_ascii_case(name) && port.zip(number).is_none_or(|(port, number)| port == number)
        };
        options.devices.is_empty() || options.devices.iter().any(names_it)
    };
    let devices = Device::open_all(api, |name| allows(name, None));
    let names: Vec<_> = devices.iter().map(|(name, _)| name.clone()).collect();
    let (mut ports, mut is_any_allowed) = (Vec::new(), options.devices.is_empty());
    for (device_number, (name, device)) in (0..=u8::MAX).zip(devices) {
        match device.map(|opened| opened.map(Arc::new)) {
            Some(Ok(device)) => {
                let numbers = (1..=device.limits.phys_port_cnt).filter(|&number| allows(&name, Some(number)));
                ports.extend(numbers.map(|number| examine(&device, device_number, number, options, own_ip)));
            }
            Some(Err(cause)) => ports.push(Err(Problem {
                cause: format!("cannot open {name}: {cause}"),
                remedy: "check that you may read and write /dev/infiniband/uverbs*",
            })),
            None => {}
        }
        is_any_allowed |= !ports.is_empty();
    }
    if !is_any_allowed {
        let found = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let host = weft_os::net::host_name();
        let expected =
            format!("an RDMA device of {host}, which has {found} (`ibv_devinfo` lists their ports)");
        return Err(settings::DEVICE.invalid(expected).into());
    }
    Ok(ports)
}

fn examine(
    device: &Arc<Device>,
    device_number: u8,
    number: u8,
    options: &Options,
    own_ip: Option<IpAddr>,
) -> Result<Port, Problem> {
    let name = format!("{}:{number}", device.name);
    let problem = |cause: String, remedy| Problem { cause: format!("{name} {cause}"), remedy };
    let unreadable = |cause| problem(format!("cannot be queried: {cause}"), "see `ibv_devinfo` and `dmesg`");
    let port = device.port(number).map_err(unreadable)?;
    if port.state != IBV_PORT_ACTIVE {
        let cause = format!("is {} (state {})", describe(device.api.port_state_str, port.state), port.state);
        return Err(problem(cause, "check its cable, switch and subnet manager, or bring its interface up"));
    }
    let is_roce = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    let mut gids = device.gids().map_err(unreadable)?;
    gids.retain(|entry| {
        entry.port_num == number.into()
            && options.gid_index.is_none_or(|index| entry.gid_index == index.into())
    });
    let gid = best_gid(&gids, own_ip).ok_or_else(|| match options.gid_index {
        Some(index) => {
            problem(format!("has no GID {index}"), "unset WEFT_GID_INDEX, or see `ibv_devinfo -v`")
        }
        None => problem("has no GID".to_owned(), "give its interface an IP address"),
    })?;
    let partition_index = options.partition_key.map_or(Ok(0), |key| {
        // The top bit says only whether the port is a full member.
        let index =
            [key | 0x8000, key & 0x7fff].into_iter().find_map(|key| device.partition_index(number, key));
        index.ok_or_else(|| problem(format!("is not in partition {key:#06x}"), "correct or unset WEFT_PKEY"))
    })?;
    let address = Address {
        gid: gid.gid,
        lid: port.lid,
        mtu_bytes: (128 << port.active_mtu.clamp(1, 5)).min(options.mtu_bytes),
        is_global: is_roce || port.flags & IBV_QPF_GRH_REQUIRED != 0,
    };
    let mut way = ibv_ah_attr { sl: options.service_level, port_num: number, ..Zeroed::ZERO };
    (way.grh.sgid_index, way.grh.hop_limit, way.grh.traffic_class) =
        (gid.gid_index as u8, 64, options.traffic_class);
    let nearby_cpus = std::fs::read_to_string(device.sysfs.join("device/local_cpulist"));
    let description = Description {
        name,
        network: if is_roce { network_of(gid) } else { Network::InfiniBand },
        address,
        gigabits: gigabits(&port),
        is_near: nearby_cpus.map_or(true, |list| weft_os::cpus::may_run_on_any(&list)),
    };
    let (device, most_transfer_bytes) = (device.clone(), port.max_msg_sz as usize);
    Ok(Port { device, device_number, number, description, partition_index, most_transfer_bytes, way })
}

fn network_of(entry: &ibv_gid_entry) -> Network {
    match (entry.gid_type, Ipv6Addr::from(entry.gid)) {
        (IBV_GID_TYPE_IB, _) => Network::InfiniBand,
        (IBV_GID_TYPE_ROCE_V1, _) => Network::RoceV1,
        (_, ip) if ip.to_ipv4_mapped().is_some() => Network::RoceV2Ipv4,
        (_, ip) if ip.is_unicast_link_local() => Network::RoceV2LinkLocal,
        _ => Network::RoceV2Ipv6,
    }
}

/// Tables have gaps and differ between drivers, so an index says nothing.
fn best_gid(gids: &[ibv_gid_entry], own_ip: Option<IpAddr>) -> Option<&ibv_gid_entry> {
    gids.iter().filter(|entry| entry.gid_index <= u8::MAX.into()).max_by_key(|entry| {
        let ip = Ipv6Addr::from(entry.gid).to_canonical();
        let is_configured = !matches!(ip, IpAddr::V4(ip) if ip.is_link_local());
        (network_of(entry), Some(ip) == own_ip, is_configured, std::cmp::Reverse(entry.gid_index))
    })
}

fn gigabits(port: &ibv_port_attr) -> u16 {
    let lanes = match port.active_width {
        2 => 4,
        4 => 8,
        8 => 12,
        16 => 2,
        _ => 1,
    };
    let lane = match port.active_speed {
        1 => 2,
        2 => 4,
        4 => 8,
        8 => 10,
        16 => 14,
        32 => 25,
        64 => 50,
        // Faster lanes do not fit this field.
        _ => 100,
    };
    lanes * lane
}
