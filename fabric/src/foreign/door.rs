//! Listening sockets, and the greeting by which a caller gets in.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use weft_os::{interfaces, settings, sockets};
use weft_pmi::{JobId, ProcessId};

use super::Patience;
use super::address::{Address, MOST_IPS, Secret, this_machine};
use super::events::Events;
use super::stream::Stream;

/// Raise this whenever anything that passes between jobs changes.
const VERSION: u32 = 1;

/// The secret, the version, and the caller's index and job.
pub type Greeting = [u8; 32];

/// Connections that may stay silent, beyond those expected. The oldest is dropped.
const MOST_STRANGERS: usize = 64;

const UNIX: u64 = 0;
const TCP: u64 = 1;

pub const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub fn greeting(secret: &Secret, caller: ProcessId) -> Greeting {
    let parts =
        [secret, &VERSION.to_le_bytes()[..], &caller.index.to_le_bytes(), &caller.job.0.to_le_bytes()];
    parts.concat().try_into().expect("the parts fill a greeting")
}

/// Nothing else is looked at unless the secret is right.
fn caller_of(greeting: &Greeting, secret: &Secret) -> Option<ProcessId> {
    let (offered, rest) = greeting.split_first_chunk()?;
    constant_time_eq::constant_time_eq_n(offered, secret).then_some(())?;
    let rest = u128::from_le_bytes(rest.try_into().ok()?);
    (rest as u32 == VERSION)
        .then_some(ProcessId { job: JobId((rest >> 64) as u64), index: (rest >> 32) as u32 })
}

/// A caller that knew the secret.
pub struct Visitor {
    pub process: ProcessId,
    pub stream: Stream,
    pub memory: Option<OwnedFd>,
}

struct Stranger {
    socket: OwnedFd,
    is_tcp: bool,
    greeting: Greeting,
    heard_bytes: usize,
    memory: Option<OwnedFd>,
}

pub struct Door {
    address: Address,
    patience: Patience,
    events: Events,
    unix: OwnedFd,
    tcp: Option<TcpListener>,
    /// The oldest first.
    strangers: BTreeMap<u64, Stranger>,
    last_key: u64,
}

impl Door {
    /// For callers on this machine.
    pub fn open(patience: Patience) -> io::Result<Door> {
        let (name, secret) = (u64::from_ne_bytes(weft_pmi::random_bytes()?), weft_pmi::random_bytes()?);
        let address = Address { machine: this_machine(), name, secret, tcp_port: 0, ips: Vec::new() };
        let (unix, events) =
            (net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?, Events::new()?);
        net::bind(&unix, &address.unix())?;
        net::listen(&unix, i32::MAX)?;
        events.add(&unix, UNIX)?;
        Ok(Door { address, patience, events, unix, tcp: None, strangers: BTreeMap::new(), last_key: TCP })
    }

    /// Lets other machines call too. `preferred` is an address that is known to reach some.
    pub fn open_to_network(&mut self, preferred: Option<IpAddr>) -> io::Result<()> {
        if self.tcp.is_some() {
            return Ok(());
        }
        let mut ips = Vec::from_iter(interfaces::allowed()?.iter().map(|interface| interface.net.addr()));
        ips.sort_by_key(|&ip| (ip.is_loopback(), Some(ip) != preferred));
        let best = ips[0];
        ips.retain(|ip| (ip.is_ipv4(), ip.is_loopback()) == (best.is_ipv4(), best.is_loopback()));
        let is_confined = best.is_loopback() || !settings::IFACE.text().is_empty();
        ips.truncate(if is_confined { 1 } else { MOST_IPS });
        let any = if best.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let tcp = TcpListener::bind((if is_confined { best } else { any }, 0))?;
        tcp.set_nonblocking(true)?;
        net::listen(&tcp, i32::MAX)?;
        self.events.add(&tcp, TCP)?;
        (self.address.tcp_port, self.address.ips) = (tcp.local_addr()?.port(), ips);
        self.tcp = Some(tcp);
        Ok(())
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The next caller that has greeted. Others stay in the kernel's queue. Up to `expected` may be on their way.
    pub fn admit(&mut self, expected: usize) -> io::Result<Option<Visitor>> {
        for _ in 0..MOST_STRANGERS {
            let Some(key) = self.events.ready().into_iter().max() else { break };
            let key = if key <= TCP { self.accept(key == TCP)? } else { Some(key) };
            if let Some(visitor) = key.map(|key| self.hear(key)).transpose()?.flatten() {
                return Ok(Some(visitor));
            }
            if self.strangers.len() > expected + MOST_STRANGERS {
                self.strangers.pop_first().inspect(|(_, oldest)| self.events.remove(&oldest.socket));
            }
        }
        Ok(None)
    }

    fn accept(&mut self, is_tcp: bool) -> io::Result<Option<u64>> {
        let listener = self.tcp.as_ref().filter(|_| is_tcp).map_or(self.unix.as_fd(), TcpListener::as_fd);
        let socket = match net::accept_with(listener, FLAGS) {
            Ok(socket) if is_tcp || sockets::peer_credentials(&socket)?.is_own_user => socket,
            Err(errno @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOBUFS)) => {
                return Err(errno.into());
            }
            _ => return Ok(None),
        };
        self.last_key += 1;
        self.events.add(&socket, self.last_key)?;
        let stranger = Stranger { socket, is_tcp, greeting: [0; _], heard_bytes: 0, memory: None };
        self.strangers.insert(self.last_key, stranger);
        Ok(Some(self.last_key))
    }

    fn hear(&mut self, key: u64) -> io::Result<Option<Visitor>> {
        let Some(mut stranger) = self.strangers.remove(&key) else { return Ok(None) };
        let is_there =
            match sockets::receive_with(&stranger.socket, &mut stranger.greeting[stranger.heard_bytes..]) {
                Ok((bytes, memory)) => {
                    stranger.heard_bytes += bytes;
                    stranger.memory = stranger.memory.or(memory);
                    bytes > 0
                }
                Err(errno) => errno == Errno::AGAIN,
            };
        if is_there && stranger.heard_bytes < size_of::<Greeting>() {
            self.strangers.insert(key, stranger);
            return Ok(None);
        }
        let Stranger { socket, is_tcp, greeting, memory, .. } = stranger;
        self.events.remove(&socket);
        let Some(process) = caller_of(&greeting, &self.address.secret).filter(|_| is_there) else {
            return Ok(None);
        };
        let stream =
            if is_tcp { Stream::over_tcp(socket, self.patience.silence)? } else { Stream::over_unix(socket) };
        Ok(Some(Visitor { process, stream, memory }))
    }
}

/// Readable when there may be somebody to admit.
impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
