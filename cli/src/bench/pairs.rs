//! Point-to-point workloads. Rank `i` of the first half leads a pair with rank `i` of the second.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::MmapMut;

use super::data::{Contents, allocate};
use super::mpi::{Handle, Mpi, Window};
use super::timing::Workload;

/// A validated window gives each message its own place, and is cut short to fit in this.
const VALIDATED_WINDOW_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    /// A blocking send, and its reply.
    PingPong,
    /// A window of nonblocking sends, and an empty acknowledgement.
    OneWay,
    /// A window of nonblocking sends in each direction.
    BothWays,
}

impl Exchange {
    /// The messages that one pair moves in one repetition.
    pub fn messages(self, window: usize) -> usize {
        match self {
            Self::PingPong => 2,
            Self::OneWay => window,
            Self::BothWays => 2 * window,
        }
    }
}

/// This rank's partner, if it is in one of the first `pairs` pairs.
pub fn partner(mpi: &Mpi, pairs: usize) -> Option<usize> {
    let half = mpi.size / 2;
    match mpi.rank.checked_sub(half) {
        None => (mpi.rank < pairs).then_some(mpi.rank + half),
        Some(leader) => (leader < pairs).then_some(leader),
    }
}

pub struct Pair<'a> {
    mpi: &'a Mpi,
    exchange: Exchange,
    peer: usize,
    timed: Window,
    validated: Window,
    outgoing: MmapMut,
    incoming: MmapMut,
    requests: Vec<Handle>,
}

impl<'a> Pair<'a> {
    pub fn new(mpi: &'a Mpi, exchange: Exchange, peer: usize, bytes: usize, window: usize) -> Result<Self> {
        let messages = if exchange == Exchange::PingPong { 1 } else { window };
        let fitting = (VALIDATED_WINDOW_BYTES / bytes.max(1)).clamp(1, messages);
        let validated = Window { messages: fitting, bytes, stride: bytes };
        let mut outgoing = allocate(validated.span())?;
        Contents::Bytes { sender: mpi.rank, index: 0 }.fill(&mut outgoing[..bytes]);
        Ok(Self {
            mpi,
            exchange,
            peer,
            timed: Window { messages, bytes, stride: 0 },
            validated,
            outgoing,
            incoming: allocate(validated.span())?,
            requests: vec![0; 2 * messages],
        })
    }

    fn leads(&self) -> bool {
        self.mpi.rank < self.peer
    }

    fn repeat(&mut self, window: Window, repetitions: u32) {
        let (mpi, peer, leads) = (self.mpi, self.peer, self.leads());
        let (outgoing, incoming) = (&self.outgoing[..window.span()], &mut self.incoming[..window.span()]);
        for _ in 0..repetitions {
            match (self.exchange, leads) {
                (Exchange::PingPong, true) => {
                    mpi.send(outgoing, peer);
                    mpi.receive(incoming, peer);
                }
                (Exchange::PingPong, false) => {
                    mpi.receive(incoming, peer);
                    mpi.send(outgoing, peer);
                }
                (Exchange::OneWay, true) => {
                    mpi.transfer(peer, window, Some(outgoing), None, &mut self.requests);
                    mpi.receive(&mut [], peer);
                }
                (Exchange::OneWay, false) => {
                    mpi.transfer(peer, window, None, Some(incoming), &mut self.requests);
                    mpi.send(&[], peer);
                }
                (Exchange::BothWays, _) => {
                    mpi.transfer(peer, window, Some(outgoing), Some(incoming), &mut self.requests);
                }
            }
        }
    }
}

impl Workload for Pair<'_> {
    fn time(&mut self, repetitions: u32) -> Option<Duration> {
        let start = Instant::now();
        self.repeat(self.timed, repetitions);
        self.leads().then(|| start.elapsed())
    }

    fn validate(&mut self) -> Result<()> {
        let (Window { messages, bytes, .. }, peer) = (self.validated, self.peer);
        let place = |index: usize| index * bytes..(index + 1) * bytes;
        for index in 0..messages {
            Contents::Bytes { sender: self.mpi.rank, index }.fill(&mut self.outgoing[place(index)]);
            Contents::Bytes { sender: peer, index }.spoil(&mut self.incoming[place(index)]);
        }
        self.repeat(self.validated, 1);
        if self.exchange == Exchange::OneWay && self.leads() {
            return Ok(());
        }
        (0..messages).try_for_each(|index| {
            Contents::Bytes { sender: peer, index }
                .check(&self.incoming[place(index)])
                .with_context(|| format!("message {index} from rank {peer}"))
        })
    }
}
