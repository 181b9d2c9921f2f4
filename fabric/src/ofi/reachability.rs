//! Tells a blocked port from a busy peer.
//!
//! Either way, libfabric only says "try again" while it connects. But the peer's kernel accepts a plain
//! TCP connection even while the peer makes no calls, so one that fails shows a real fault. Other
//! providers have no such probe, so there a long wait is only reported.

use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use weft_os::net::start_connecting;

const BEFORE_PROBING: Duration = Duration::from_secs(2);
const FOR_THE_PROBE: Duration = Duration::from_secs(10);

const BEFORE_REPORTING: Duration = Duration::from_secs(30);

/// A peer that has taken nothing yet.
pub struct FirstContact {
    address: SocketAddr,
    is_tcp: bool,
    state: State,
}

enum State {
    Untried,
    Refused {
        since: Instant,
    },
    Probing {
        socket: TcpStream,
        since: Instant,
    },
    /// It can be reached, or has been reported.
    Settled,
}

impl FirstContact {
    pub fn with(address: SocketAddr, is_tcp: bool) -> FirstContact {
        FirstContact { address, is_tcp, state: State::Untried }
    }

    /// To be called whenever a send is refused. An error is the cause and the remedy.
    pub fn refused(&mut self) -> Result<(), String> {
        self.advance().map_err(|cause| {
            format!(
                "cannot connect to {}: {cause}. Let TCP through between the hosts (FI_TCP_PORT_LOW_RANGE and \
                 FI_TCP_PORT_HIGH_RANGE narrow the ports), or name another network in WEFT_IFACE",
                self.address
            )
        })
    }

    fn advance(&mut self) -> std::io::Result<()> {
        match &self.state {
            State::Untried => self.state = State::Refused { since: Instant::now() },
            State::Refused { since } if !self.is_tcp && since.elapsed() > BEFORE_REPORTING => {
                let (host, ip) = (weft_os::net::host_name(), self.address.ip());
                eprintln!(
                    "weft: {host}: libfabric has not connected to {ip} in {BEFORE_REPORTING:?}, and goes on trying. Unless the rank \
there has made no MPI call in that time, check the route to it, or use WEFT_TRANSPORT=shm,verbs"
                );
                self.state = State::Settled;
            }
            State::Refused { since } if self.is_tcp && since.elapsed() > BEFORE_PROBING => {
                self.state =
                    State::Probing { socket: start_connecting(self.address)?, since: Instant::now() };
            }
            State::Probing { socket, .. } if socket.peer_addr().is_ok() => self.state = State::Settled,
            State::Probing { socket, since } => {
                socket.take_error()?.map_or(Ok(()), Err)?;
                if since.elapsed() > FOR_THE_PROBE {
                    return Err(std::io::Error::other(format!("no answer in {FOR_THE_PROBE:?}")));
                }
            }
            State::Refused { .. } | State::Settled => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn probe(address: SocketAddr) -> Result<(), String> {
        let mut contact = FirstContact {
            address,
            is_tcp: true,
            state: State::Refused { since: Instant::now() - BEFORE_PROBING },
        };
        while !matches!(contact.state, State::Settled) {
            contact.refused()?;
        }
        Ok(())
    }

    #[test]
    fn a_peer_that_accepts_nothing_is_waited_for_and_a_closed_port_is_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(probe(address), Ok(()));
        // A caller's own port is taken, and nothing listens on it.
        let caller = TcpStream::connect(address).unwrap();
        let address = caller.local_addr().unwrap();
        let cause = probe(address).unwrap_err();
        assert!(cause.contains(&address.to_string()) && cause.contains("WEFT_IFACE"), "{cause}");
    }
}
