//! Records on a connected socket, each after its length and a mark. Nothing here blocks.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvFlags, SendFlags, Shutdown};
use weft_os::sockets;

const PREFIX_BYTES: usize = 8;

/// A read makes room for at least this much.
const LEAST_READ_BYTES: usize = 16 << 10;

pub struct Stream {
    socket: OwnedFd,
    /// How long the peer's host may be silent, if this is TCP.
    silence_limit: Option<Duration>,
    arrived: Vec<u8>,
    taken_bytes: usize,
    unsent: Vec<u8>,
    sent_bytes: usize,
}

impl Stream {
    pub fn over_unix(socket: OwnedFd) -> Stream {
        let (arrived, unsent) = Default::default();
        Stream { socket, silence_limit: None, arrived, taken_bytes: 0, unsent, sent_bytes: 0 }
    }

    pub fn over_tcp(socket: OwnedFd, silence_limit: Duration) -> io::Result<Stream> {
        sockets::tune_tcp(&socket, silence_limit)?;
        let mut stream = Stream::over_unix(socket);
        stream.silence_limit = Some(silence_limit);
        Ok(stream)
    }

    pub fn is_tcp(&self) -> bool {
        self.silence_limit.is_some()
    }

    /// Queues a record whose body `fill` writes.
    pub fn queue(&mut self, mark: u32, bytes: usize, fill: impl FnOnce(&mut [u8])) {
        self.unsent.extend([bytes as u32, mark].map(u32::to_le_bytes).as_flattened());
        let start = self.unsent.len();
        self.unsent.resize(start + bytes, 0);
        fill(&mut self.unsent[start..]);
    }

    /// Returns whether the kernel has all that was queued. What it refuses for good is dropped: reading
    /// tells why, after the peer's last records.
    pub fn flush(&mut self) -> bool {
        while let rest @ [_, ..] = &self.unsent[self.sent_bytes..] {
            match retry_on_intr(|| net::send(&self.socket, rest, SendFlags::NOSIGNAL)) {
                Ok(bytes) => self.sent_bytes += bytes,
                Err(Errno::AGAIN) => return false,
                Err(_) => break,
            }
        }
        self.unsent.clear();
        self.sent_bytes = 0;
        true
    }

    /// Whether all that was queued will get to the peer even if this process now exits.
    pub fn is_delivered(&self) -> bool {
        self.unsent.is_empty() && (!self.is_tcp() || sockets::is_acknowledged(&self.socket))
    }

    /// Keep-alive probes notice a dead host only while nothing is being sent.
    pub fn check_silence(&self) -> io::Result<()> {
        let is_silent = self.silence_limit.is_some_and(|limit| sockets::silence(&self.socket) > limit);
        if is_silent { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    /// Reads once, and returns whether anything came. The end of the stream is an error.
    pub fn read(&mut self) -> io::Result<bool> {
        self.arrived.drain(..std::mem::take(&mut self.taken_bytes));
        let missing = self.prefix().map_or(0, |(bytes, _)| bytes);
        self.arrived.try_reserve(missing + LEAST_READ_BYTES)?;
        match retry_on_intr(|| net::recv(&self.socket, spare_capacity(&mut self.arrived), RecvFlags::empty()))
        {
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) => Ok(true),
            Err(Errno::AGAIN) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn prefix(&self) -> Option<(usize, u32)> {
        let prefix = u64::from_le_bytes(*self.arrived[self.taken_bytes..].first_chunk()?);
        Some((prefix as u32 as usize, (prefix >> 32) as u32))
    }

    /// The mark and body of the next record that has been read whole.
    pub fn take(&mut self) -> Option<(u32, &[u8])> {
        let (bytes, mark) = self.prefix()?;
        let body = self.arrived[self.taken_bytes + PREFIX_BYTES..].get(..bytes)?;
        self.taken_bytes += PREFIX_BYTES + bytes;
        Some((mark, body))
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Stream {
    /// A forked child may hold the socket too, and the peer must see the end all the same.
    fn drop(&mut self) {
        let _ = net::shutdown(&self.socket, Shutdown::Write);
    }
}
