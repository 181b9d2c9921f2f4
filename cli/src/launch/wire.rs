//! Frames on a byte stream, each after its length. Nothing here blocks unless its name says that it waits,
//! so two ends that both have much to say cannot deadlock.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weft_pmi::control::Received;

use super::wait_for;

/// Above what a command line and an environment can hold.
const MAX_FRAME_BYTES: usize = 1 << 24;
const LENGTH_BYTES: usize = size_of::<u32>();

pub struct Link {
    input: OwnedFd,
    output: OwnedFd,
    /// The next frame so far. No more is read, so the input is ready whenever there is work to do.
    arrived: Vec<u8>,
    unsent: VecDeque<u8>,
}

impl Link {
    pub fn new(input: OwnedFd, output: OwnedFd) -> io::Result<Link> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        Ok(Link { input, output, arrived: Vec::new(), unsent: VecDeque::new() })
    }

    pub fn over(stream: UnixStream) -> io::Result<Link> {
        Link::new(stream.try_clone()?.into(), stream.into())
    }

    pub fn pair() -> io::Result<(Link, Link)> {
        let (one, other) = UnixStream::pair()?;
        Ok((Link::over(one)?, Link::over(other)?))
    }

    /// When either is ready, call [`Link::receive`].
    pub fn watch(&self) -> [PollFd<'_>; 2] {
        let input = || PollFd::new(&self.input, PollFlags::IN);
        [input(), if self.unsent.is_empty() { input() } else { PollFd::new(&self.output, PollFlags::OUT) }]
    }

    /// A failure is left for [`Link::receive`] to find, after whatever the other side last said.
    pub fn send(&mut self, message: &impl Serialize) {
        let body = postcard::to_stdvec(message).expect("frames hold only plain data");
        self.unsent.extend((body.len() as u32).to_le_bytes());
        self.unsent.extend(body);
        self.flush();
    }

    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match retry_on_intr(|| rustix::io::write(&self.output, self.unsent.as_slices().0)) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(Errno::AGAIN) => return,
                Err(_) => self.unsent.clear(),
            }
        }
    }

    /// Also sends what there was no room for before.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Received<T> {
        self.flush();
        loop {
            let body = self.arrived.first_chunk().map(|length| u32::from_le_bytes(*length) as usize);
            let missing = LENGTH_BYTES + body.unwrap_or(0) - self.arrived.len();
            if missing == 0 {
                let frame = std::mem::take(&mut self.arrived);
                return postcard::from_bytes(&frame[LENGTH_BYTES..])
                    .map_or(Received::Closed, Received::Frame);
            }
            if missing > MAX_FRAME_BYTES {
                return Received::Closed;
            }
            let mut piece = Vec::with_capacity(missing);
            match retry_on_intr(|| rustix::io::read(&self.input, spare_capacity(&mut piece))) {
                Ok(1..) => self.arrived.append(&mut piece),
                Err(Errno::AGAIN) => return Received::Nothing,
                Ok(0) | Err(_) => return Received::Closed,
            }
        }
    }

    /// For the text that comes before the first frame.
    pub fn receive_byte(&mut self) -> Received<u8> {
        let mut byte = [0];
        match retry_on_intr(|| rustix::io::read(&self.input, &mut byte)) {
            Ok(1) => Received::Frame(byte[0]),
            Err(Errno::AGAIN) => Received::Nothing,
            _ => Received::Closed,
        }
    }

    /// `None` once the other side has gone.
    pub fn wait_for_frame<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            match self.receive() {
                Received::Frame(frame) => return Some(frame),
                Received::Nothing => wait_for(self.watch(), None).ok()?,
                Received::Closed => return None,
            };
        }
    }

    /// Waits until all is sent, the other side has gone, or `limit` has passed.
    pub fn drain(&mut self, limit: Duration) {
        let start = Instant::now();
        while !self.unsent.is_empty()
            && let Some(left) = limit.checked_sub(start.elapsed())
            && wait_for([PollFd::new(&self.output, PollFlags::OUT)], Some(left)).is_ok()
        {
            self.flush();
        }
    }
}
