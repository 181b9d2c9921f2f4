//! Standard input and output across links. One piece of each stream is on its way at a time, so a slow
//! reader holds back its writer and never the link.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio};

use crate::launch::link::Flow;

const PIECE_BYTES: usize = 64 << 10;

/// A machine, and a standard descriptor's number there.
pub type Key = (u32, u8);

enum End {
    Source { may_read: bool },
    Sink { unwritten: Vec<u8> },
}

#[derive(Default)]
pub struct Streams(HashMap<Key, (OwnedFd, End)>);

impl Streams {
    pub fn add_source(&mut self, key: Key, fd: OwnedFd) -> io::Result<()> {
        self.add(key, fd, End::Source { may_read: true })
    }

    pub fn add_sink(&mut self, key: Key, fd: OwnedFd) -> io::Result<()> {
        self.add(key, fd, End::Sink { unwritten: Vec::new() })
    }

    fn add(&mut self, key: Key, fd: OwnedFd, end: End) -> io::Result<()> {
        ioctl_fionbio(&fd, true)?;
        self.0.insert(key, (fd, end));
        Ok(())
    }

    pub fn has_sources(&self) -> bool {
        self.0.values().any(|(_, end)| matches!(end, End::Source { .. }))
    }

    pub fn watch(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.0.values().filter_map(|(fd, end)| match end {
            End::Source { may_read } => may_read.then(|| PollFd::new(fd, PollFlags::IN)),
            End::Sink { unwritten } => (!unwritten.is_empty()).then(|| PollFd::new(fd, PollFlags::OUT)),
        })
    }

    pub fn hear(&mut self, key: Key, flow: Flow) {
        match (flow, self.0.get_mut(&key)) {
            (Flow::Piece(bytes), Some((_, End::Sink { unwritten }))) => unwritten.extend(bytes),
            (Flow::More, Some((_, End::Source { may_read }))) => *may_read = true,
            _ => drop(self.0.remove(&key)),
        }
    }

    /// Reads and writes what it can, and returns what the other ends must be told.
    pub fn serve(&mut self) -> Vec<(Key, Flow)> {
        let mut flows = Vec::new();
        self.0.retain(|&key, (fd, end)| {
            let flow = end.advance(fd);
            let open = flow != Some(Flow::Closed);
            flows.extend(flow.map(|flow| (key, flow)));
            open
        });
        flows
    }
}

impl End {
    fn advance(&mut self, fd: &OwnedFd) -> Option<Flow> {
        let moved = match self {
            End::Source { may_read } if *may_read => {
                let mut piece = Vec::with_capacity(PIECE_BYTES);
                rustix::io::read(fd, spare_capacity(&mut piece)).map(|count| {
                    *may_read = false;
                    Some(if count == 0 { Flow::Closed } else { Flow::Piece(piece) })
                })
            }
            End::Sink { unwritten } if !unwritten.is_empty() => {
                rustix::io::write(fd, unwritten).map(|count| {
                    unwritten.drain(..count);
                    unwritten.is_empty().then_some(Flow::More)
                })
            }
            _ => return None,
        };
        moved.unwrap_or_else(|errno| (![Errno::AGAIN, Errno::INTR].contains(&errno)).then_some(Flow::Closed))
    }
}
