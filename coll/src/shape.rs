//! What an algorithm is told about a call.

use crate::{Area, Peer, Span};

/// One process's place in a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub rank: u32,
    pub size: u32,
    /// The size of an intercommunicator's other group.
    pub remote_size: Option<u32>,
}

impl Seat {
    pub fn is_inter(self) -> bool {
        self.remote_size.is_some()
    }

    /// How many processes the caller's data is for, or from.
    pub fn peer_count(self) -> u32 {
        self.remote_size.unwrap_or(self.size)
    }

    pub fn peer(self, rank: u32) -> Peer {
        if self.is_inter() { Peer::Remote(rank) } else { Peer::Local(rank) }
    }

    /// Whether a peer has this rank, and is not this process.
    pub(crate) fn is_other(self, rank: u32) -> bool {
        rank < self.peer_count() && self.peer(rank) != Peer::Local(self.rank)
    }

    /// The rank `distance` ahead, round the group. The distance is at most the size.
    pub(crate) fn ahead(self, distance: u32) -> u32 {
        let rank = self.rank + distance;
        if rank >= self.size { rank - self.size } else { rank }
    }

    pub(crate) fn behind(self, distance: u32) -> u32 {
        self.ahead(self.size - distance)
    }

    /// 1, 2, 4 and so on, below the size.
    pub(crate) fn doubling_distances(self) -> impl Iterator<Item = u32> + Clone {
        (0..self.size.next_power_of_two().ilog2()).map(|round| 1 << round)
    }
}

/// The root of a collective, as one process sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// A rank of an intracommunicator.
    Local(u32),
    /// A rank of an intercommunicator's other group.
    Remote(u32),
    /// This process, for an intercommunicator's other group.
    Here,
    /// Another process of our own group in an intercommunicator, which leaves us nothing to do.
    Beside,
}

impl Root {
    pub fn is_at(self, seat: Seat) -> bool {
        self == Root::Here || self == Root::Local(seat.rank)
    }

    /// Whether this process has a share of the data, to give to the root or to get from it.
    pub fn serves_us(self) -> bool {
        matches!(self, Root::Local(_) | Root::Remote(_))
    }
}

/// The sizes, in bytes, of a buffer's block for each peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks<'a> {
    /// Equal blocks, one after the other in one area.
    Even(usize),
    /// Each block is an area of its own.
    Uneven(&'a [usize]),
}

impl Blocks<'_> {
    pub(crate) fn input(self, rank: u32) -> Span {
        self.span(Area::Input, rank)
    }

    pub(crate) fn output(self, rank: u32) -> Span {
        self.span(Area::Output, rank)
    }

    fn span(self, area: fn(u32) -> Area, rank: u32) -> Span {
        match self {
            Blocks::Even(bytes) => Span { area: area(0), offset: rank as usize * bytes, bytes },
            Blocks::Uneven(sizes) => Span { area: area(rank), offset: 0, bytes: sizes[rank as usize] },
        }
    }
}
