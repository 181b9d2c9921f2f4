//! Sockets, beyond what the standard library offers.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixDatagram};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, connect, socket_with};

/// A socket whose connection is under way. It has a peer address once that has succeeded.
pub fn start_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    match connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(errno) => Err(errno.into()),
    }
}

/// As opposed to a fault on the way to it.
pub fn says_peer_has_ended(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe | ConnectionRefused)
}

/// Reads a C `sockaddr_in` or `sockaddr_in6`.
pub fn socket_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (&[f0, f1, p0, p1], rest) = bytes.split_first_chunk()?;
    let ip = match u16::from_ne_bytes([f0, f1]).into() {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([p0, p1])))
}

/// A descriptor that any process of this host can make readable by its name. What comes is never read.
pub struct Knocker {
    socket: UnixDatagram,
    name: u64,
}

fn knocker_address(name: u64) -> io::Result<unix::SocketAddr> {
    unix::SocketAddr::from_abstract_name(format!("weft-bell-{name:016x}"))
}

impl Knocker {
    pub fn new() -> io::Result<Knocker> {
        let name = RandomState::new().hash_one(0) | 1;
        let socket = UnixDatagram::bind_addr(&knocker_address(name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Knocker { socket, name })
    }

    /// Never 0.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// A full queue is as good as a knock, and a knock that fails leaves the sleeper to its time limit.
    pub fn knock(name: u64) {
        let _ = UnixDatagram::unbound().and_then(|socket| {
            socket.set_nonblocking(true)?;
            socket.send_to_addr(&[], &knocker_address(name)?)
        });
    }

    /// Sleeps until a knock, until one of `others` is readable, or for `limit`.
    pub fn wait(&self, others: &[RawFd], limit: Duration) {
        let watched = [self.socket.as_raw_fd()].into_iter().chain(others.iter().copied());
        if crate::descriptors::wait_for_any(watched, Some(limit)) {
            let _ = self.socket.recv(&mut []);
        }
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
