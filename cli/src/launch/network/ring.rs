//! The connection to the next host, kept open to notice when the network between them fails.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::net::sockopt;

use super::{Address, Offer, Survey, in_background};

const KEEPALIVE: Duration = Duration::from_secs(1);

pub struct Ring {
    reached: Vec<Address>,
    stream: TcpStream,
    alarm: UnixStream,
    bell: Arc<(UnixStream, OnceLock<String>)>,
    /// The previous host's connection lives in it.
    _survey: Survey,
}

impl Ring {
    pub(super) fn keep(
        survey: Survey,
        next: &Offer,
        reached: Vec<Address>,
        stream: TcpStream,
        limit: Duration,
    ) -> io::Result<Ring> {
        // The kernels exchange these, so a host whose processes are stopped or busy still answers.
        stream.set_read_timeout(None)?;
        sockopt::set_tcp_keepidle(&stream, KEEPALIVE)?;
        sockopt::set_tcp_keepintvl(&stream, KEEPALIVE)?;
        sockopt::set_tcp_user_timeout(&stream, limit.as_millis().min(i32::MAX as u128) as u32)?;
        sockopt::set_socket_keepalive(&stream, true)?;

        let address = stream.peer_addr()?.ip();
        let lost = format!("host {} lost the network to host {} at {address}", survey.offer.host, next.host);
        let (alarm, bell) = UnixStream::pair()?;
        let bell = Arc::new((bell, OnceLock::new()));
        let (mut watched, shared) = (stream.try_clone()?, Arc::clone(&bell));
        in_background(move || {
            if let Err(error) = io::copy(&mut watched, &mut io::sink()) {
                let (bell, cause) = &*shared;
                cause
                    .get_or_init(|| format!("{lost}: {error}; check that host and the network between them"));
                // Nobody listens once the ring is dropped.
                let _ = { bell }.write(&[0]);
            }
        })?;
        Ok(Ring { reached, stream, alarm, bell, _survey: survey })
    }

    /// The next host's addresses that answered, the best first.
    pub fn reached(&self) -> Vec<Address> {
        self.reached.clone()
    }

    /// Readable from the time that `broken` has an answer, and never for an orderly close.
    pub fn watch(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }

    pub fn broken(&self) -> Option<String> {
        self.bell.1.get().cloned()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // This ends the watching thread, unless a failure already has.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
