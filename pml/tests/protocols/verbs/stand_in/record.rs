//! What the stand-in saw. A process's transfers to itself, which prove a device, are left out.

use std::collections::BTreeSet;

#[derive(Clone, Default)]
pub struct Record {
    /// On connections, as are the next four.
    pub requests: usize,
    pub signalled: usize,
    pub inline: usize,
    pub longest_send_list: usize,
    pub sends: usize,
    pub longest_receive_list: usize,
    pub most_polled: usize,
    /// Writes of more than a word, which only rings get, without and with an immediate.
    pub polled_writes: usize,
    pub announced_writes: usize,
    pub reads: Vec<Read>,
    pub datagrams: usize,
    pub lost_datagrams: usize,
    /// How often a connection found no receive posted.
    pub not_ready: usize,
    /// The access flags of every region, or-ed together.
    pub access: u32,
    pub paths: BTreeSet<Path>,
    /// The most that any device had at once, of either kind.
    pub peak_queue_pairs: usize,
}

impl Record {
    pub fn ring_writes(&self) -> usize {
        self.polled_writes + self.announced_writes
    }
}

#[derive(Clone, Debug)]
pub struct Read {
    /// The reader's.
    pub device: &'static str,
    pub from: usize,
    pub to: usize,
    pub bytes: usize,
    /// The access flags of the regions at the two ends.
    pub access: [u32; 2],
}

/// How packets were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub device: &'static str,
    pub port: u8,
    pub partition_key: u16,
    pub service_level: u8,
    /// The GID index and traffic class, if there is a global route header.
    pub global: Option<(u8, u8)>,
    /// The MTU in bytes and the code of the timeout, unless they were datagrams.
    pub connection: Option<(usize, u8)>,
}
