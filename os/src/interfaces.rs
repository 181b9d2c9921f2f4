//! This host's network addresses.

use std::io;
use std::net::IpAddr;

use if_addrs::IfAddr;
use ipnet::IpNet;

use crate::settings::IFACE;

#[derive(Clone)]
pub struct Interface {
    pub name: String,
    pub net: IpNet,
}

/// The addresses that are up, IPv4 first.
pub fn all() -> io::Result<Vec<Interface>> {
    let describe = |one: if_addrs::Interface| {
        let prefix = match &one.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) => address.prefixlen,
        };
        Ok(Interface { net: IpNet::new(one.ip(), prefix).map_err(io::Error::other)?, name: one.name })
    };
    // A link-local IPv6 address means nothing without an interface, which differs from host to host.
    let is_usable =
        |one: &if_addrs::Interface| one.is_oper_up() && !(one.ip().is_ipv6() && one.is_link_local());
    let found = if_addrs::get_if_addrs()?.into_iter().filter(is_usable);
    let mut all = found.map(describe).collect::<io::Result<Vec<_>>>()?;
    all.sort_by_key(|interface| interface.net.addr().is_ipv6());
    Ok(all)
}

/// Those that `WEFT_IFACE` allows. There is at least one.
pub fn allowed() -> io::Result<Vec<Interface>> {
    let all = all()?;
    if all.is_empty() {
        return Err(io::Error::other("no network interface is up; run `ip link set lo up`"));
    }
    let wanted = IFACE.text();
    let subnet = wanted.parse::<IpNet>().or_else(|_| wanted.parse::<IpAddr>().map(IpNet::from));
    let is_wanted = |interface: &&Interface| match subnet {
        Ok(subnet) => subnet.contains(&interface.net.addr()),
        Err(_) => wanted.is_empty() || interface.name.eq_ignore_ascii_case(&wanted),
    };
    let chosen: Vec<_> = all.iter().filter(is_wanted).cloned().collect();
    if chosen.is_empty() {
        let listing = Vec::from_iter(all.iter().map(|Interface { name, net }| format!("{name} {net}")));
        let expected = format!("an interface or subnet that is up ({})", listing.join(", "));
        return Err(io::Error::other(IFACE.invalid(expected)));
    }
    Ok(chosen)
}
