//! Tells a blocked port from a busy peer.
//!
//! Either way, libfabric only says "try again" while it connects. But the peer's kernel accepts a plain
//! TCP connection even while the peer makes no calls, so one that fails shows a real fault.

use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use weft_os::net::start_connecting;

const BEFORE_PROBING: Duration = Duration::from_secs(2);
const FOR_THE_PROBE: Duration = Duration::from_secs(10);

/// A peer that has taken nothing yet.
pub struct FirstContact {
    address: SocketAddr,
    state: State,
}

enum State {
    Untried,
    Refused { since: Instant },
    Probing { socket: TcpStream, since: Instant },
    Reachable,
}

impl FirstContact {
    pub fn with(address: SocketAddr) -> FirstContact {
        FirstContact { address, state: State::Untried }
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
            State::Refused { since } if since.elapsed() > BEFORE_PROBING => {
                self.state =
                    State::Probing { socket: start_connecting(self.address)?, since: Instant::now() };
            }
            State::Probing { socket, .. } if socket.peer_addr().is_ok() => self.state = State::Reachable,
            State::Probing { socket, since } => {
                socket.take_error()?.map_or(Ok(()), Err)?;
                if since.elapsed() > FOR_THE_PROBE {
                    return Err(std::io::Error::other(format!("no answer in {FOR_THE_PROBE:?}")));
                }
            }
            State::Refused { .. } | State::Reachable => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn probe(address: SocketAddr) -> Result<(), String> {
        let mut contact =
            FirstContact { address, state: State::Refused { since: Instant::now() - BEFORE_PROBING } };
        while !matches!(contact.state, State::Reachable) {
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
