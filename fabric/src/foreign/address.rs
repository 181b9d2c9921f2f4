//! Where a door is, and the secret that opens it. As text, it is the name of a port.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::{fmt, fs};

use rustc_hash::FxBuildHasher;
use rustix::net::SocketAddrUnix;
use serde::{Deserialize, Serialize};

/// With the rest, this many of the longest addresses fit the shortest buffer for a port's name.
pub const MOST_IPS: usize = 4;

/// It names the format's version.
const SCHEME: &str = "weft1";

pub type Secret = [u8; 16];

#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub machine: u64,
    /// Of the Unix socket.
    pub name: u64,
    pub secret: Secret,
    pub tcp_port: u16,
    /// The best first. There are none unless it listens on TCP.
    pub ips: Vec<IpAddr>,
}

/// Processes have this in common if they see the same abstract Unix sockets.
pub fn this_machine() -> u64 {
    static MACHINE: OnceLock<u64> = OnceLock::new();
    *MACHINE.get_or_init(|| {
        let boot = fs::read("/proc/sys/kernel/random/boot_id");
        let boot = boot.unwrap_or_else(|_| weft_os::net::host_name().into_bytes());
        FxBuildHasher.hash_one((boot, fs::read_link("/proc/self/ns/net").ok()))
    })
}

impl Address {
    pub fn unix(&self) -> SocketAddrUnix {
        let name = format!("weft-door-{:016x}", self.name);
        SocketAddrUnix::new_abstract_name(name.as_bytes()).expect("the name is short")
    }

    pub fn parse(text: &str) -> Option<Address> {
        let hex = |field: &str, digits| {
            (field.len() == digits && field.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(())?;
            u128::from_str_radix(field, 16).ok()
        };
        let text = text.trim().to_ascii_lowercase();
        let [SCHEME, machine, name, secret, tcp_port, ips, ""] = Vec::from_iter(text.split('/'))[..] else {
            return None;
        };
        let ips = ips.split_terminator(',').map(|ip| ip.parse().ok()).collect::<Option<Vec<_>>>()?;
        (ips.len() <= MOST_IPS).then_some(Address {
            machine: hex(machine, 16)? as u64,
            name: hex(name, 16)? as u64,
            secret: hex(secret, 32)?.to_be_bytes(),
            tcp_port: tcp_port.parse().ok()?,
            ips,
        })
    }
}

/// The last slash shows that the name has not been cut short, which could make it another host's.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { machine, name, secret, tcp_port, ips } = self;
        let (secret, ips) = (u128::from_be_bytes(*secret), Vec::from_iter(ips.iter().map(IpAddr::to_string)));
        write!(f, "{SCHEME}/{machine:016x}/{name:016x}/{secret:032x}/{tcp_port}/{}/", ips.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest() -> String {
        let ips = vec![IpAddr::from([0xabcd; 8]); MOST_IPS];
        Address { machine: 1, name: u64::MAX, secret: [0xa7; 16], tcp_port: u16::MAX, ips }.to_string()
    }

    #[test]
    fn the_longest_name_fits_every_abi_and_survives_a_trip_through_a_file() {
        assert!(longest().len() < 256);
        let saved = format!(" {}\r\n", longest().to_ascii_uppercase());
        assert_eq!(Address::parse(&saved).unwrap().to_string(), longest());
    }

    #[test]
    fn no_part_of_a_name_is_a_name() {
        let name = longest();
        assert!((0..name.len()).all(|length| Address::parse(&name[..length]).is_none()));
        assert!(Address::parse(&name.replace("abcd:", "host.")).is_none());
    }
}
