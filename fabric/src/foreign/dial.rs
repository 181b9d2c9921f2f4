//! Calling a door. The kernel takes the call, so it succeeds while the door's owner is busy elsewhere.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketType};
use weft_os::{interfaces, settings, sockets};
use weft_pmi::ProcessId;

use super::Patience;
use super::address::{Address, this_machine};
use super::door::{FLAGS, Greeting, greeting};
use super::stream::Stream;

pub struct Dial {
    way: Way,
    greeting: Greeting,
    patience: Patience,
    begun: Instant,
}

enum Way {
    Unix {
        address: Address,
        memory: Option<OwnedFd>,
    },
    /// All addresses are tried at once, since one that leads nowhere may only time out.
    Tcp {
        attempts: Vec<TcpStream>,
        last_error: io::Error,
    },
}

impl Dial {
    /// The door's owner gets `memory` with the greeting.
    pub fn over_unix(
        address: &Address,
        caller: ProcessId,
        memory: Option<OwnedFd>,
        patience: Patience,
    ) -> Dial {
        Dial::new(Way::Unix { address: address.clone(), memory }, address, caller, patience)
    }

    pub fn over_tcp(address: &Address, caller: ProcessId, patience: Patience) -> io::Result<Dial> {
        let mut ips = address.ips.clone();
        if address.machine != this_machine() {
            // Such as loopback, or the bridge that every host with containers has.
            let ours = interfaces::all()?;
            ips.retain(|&ip| !ours.iter().any(|interface| interface.net.addr() == ip));
        }
        let (mut attempts, mut last_error) = (Vec::new(), io::Error::other("it has no address on a network"));
        for ip in ips {
            match weft_os::net::start_connecting(SocketAddr::new(ip, address.tcp_port)) {
                Ok(socket) => attempts.push(socket),
                Err(error) => last_error = error,
            }
        }
        Ok(Dial::new(Way::Tcp { attempts, last_error }, address, caller, patience))
    }

    fn new(way: Way, address: &Address, caller: ProcessId, patience: Patience) -> Dial {
        Dial { way, greeting: greeting(&address.secret, caller), patience, begun: Instant::now() }
    }

    /// The stream, once the greeting is on its way. Nothing tells when to ask again. An error repeats.
    pub fn poll(&mut self) -> io::Result<Option<Stream>> {
        let (stream, memory) = match &mut self.way {
            Way::Unix { address, memory } => {
                let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
                match net::connect(&socket, &address.unix()) {
                    // The door's queue is full.
                    Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
                    connected => connected?,
                }
                if !sockets::peer_credentials(&socket)?.is_own_user {
                    return Err(io::Error::other("it belongs to another user"));
                }
                (Stream::over_unix(socket), memory.as_ref())
            }
            Way::Tcp { attempts, last_error } => {
                // A refusal says the most: some address leads to a host, and nothing listens there.
                let is_refusal = |error: &io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
                attempts.retain(|socket| {
                    let Ok(Some(error)) = socket.take_error() else { return true };
                    if !is_refusal(last_error) {
                        *last_error = error;
                    }
                    false
                });
                let is_late = self.begun.elapsed() >= self.patience.connecting;
                match attempts.iter().position(|socket| socket.peer_addr().is_ok()) {
                    Some(best) => {
                        (Stream::over_tcp(attempts.remove(best).into(), self.patience.silence)?, None)
                    }
                    None if attempts.is_empty() || (is_late && is_refusal(last_error)) => {
                        return Err(io::Error::new(last_error.kind(), last_error.to_string()));
                    }
                    None if !is_late => return Ok(None),
                    None => {
                        let (name, seconds) =
                            (settings::CONNECT_TIMEOUT.name, self.patience.connecting.as_secs());
                        return Err(io::Error::other(format!(
                            "its host did not answer in {name}={seconds} seconds"
                        )));
                    }
                }
            }
        };
        // A new socket has room for all of it.
        sockets::send_with(&stream, &self.greeting, memory.map(OwnedFd::as_fd))?;
        Ok(Some(stream))
    }
}
