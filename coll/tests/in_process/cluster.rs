//! Many ranks in one process, over a network that buffers nothing: a send completes only once it
//! is received, so a schedule that relies on buffering deadlocks here.

use std::collections::{HashMap, VecDeque};

use weft_coll::{Arrival, Fault, Found, Link, Operands, Peer, Progress, Region, Run, Schedule, Seat};
use weft_datatype::Buffer;

pub const WORD: usize = size_of::<u64>();

/// Stands for a run of ranks, which only the run just after it may join: any other order, and any
/// repeat, panics. `salt` tells the words of one buffer apart.
pub fn word(salt: usize, first: u32, last: u32) -> u64 {
    (salt as u64) << 32 | u64::from(first) << 16 | u64::from(last)
}

pub fn join(left: u64, right: u64) -> u64 {
    assert_eq!(left >> 32, right >> 32, "words of different positions were combined");
    assert_eq!((left & 0xffff) + 1, right >> 16 & 0xffff, "ranks were combined out of order");
    left & !0xffff | right & 0xffff
}

pub type Combine = fn(u64, u64) -> u64;

fn apply(combine: Combine, operands: Operands, stride: isize) {
    for index in 0..operands.count as isize {
        // SAFETY: the executor hands out `count` elements, each a word, `stride` bytes apart.
        let (left, right): (u64, &mut u64) = unsafe {
            (
                *operands.left.offset(index * stride).cast::<u64>(),
                &mut *operands.right.offset(index * stride).cast(),
            )
        };
        *right = combine(left, *right);
    }
}

/// Requests with their buffers, oldest first.
type Unmatched = VecDeque<(usize, Buffer)>;

#[derive(Default)]
struct Network {
    /// Unmatched sends and unmatched receives, for each sender and receiver.
    queues: HashMap<(usize, usize), [Unmatched; 2]>,
    arrivals: Vec<Option<usize>>,
}

impl Network {
    fn post(&mut self, pair: (usize, usize), side: usize, buffer: Buffer) -> usize {
        let request = self.arrivals.len();
        self.arrivals.push(None);
        let queues = self.queues.entry(pair).or_default();
        queues[side].push_back((request, buffer));
        if let [Some((send, data)), Some((receive, room))] = queues.each_ref().map(|queue| queue.front()) {
            room.copy_from(data, data.len().min(room.len()));
            (self.arrivals[*send], self.arrivals[*receive]) = (Some(0), Some(data.len()));
            queues.iter_mut().for_each(|queue| _ = queue.pop_front());
        }
        request
    }
}

struct Port<'a> {
    network: &'a mut Network,
    me: usize,
    /// The first process of our group and of the other.
    firsts: [usize; 2],
}

impl Port<'_> {
    fn process(&self, peer: Peer) -> usize {
        match peer {
            Peer::Local(rank) => self.firsts[0] + rank as usize,
            Peer::Remote(rank) => self.firsts[1] + rank as usize,
        }
    }
}

impl Link for Port<'_> {
    type Request = usize;

    fn send(&mut self, to: Peer, data: Buffer) -> Result<Option<usize>, Fault> {
        Ok(Some(self.network.post((self.me, self.process(to)), 0, data)))
    }

    fn receive(&mut self, from: Peer, into: Buffer) -> Result<usize, Fault> {
        Ok(self.network.post((self.process(from), self.me), 1, into))
    }

    fn take(&mut self, request: usize) -> Option<Arrival> {
        self.network.arrivals[request].map(|bytes| Arrival { bytes })
    }

    fn post(&mut self, _: u32, _: usize, _: bool, _: impl FnOnce(&mut [u8])) -> bool {
        unreachable!("each rank has a host of its own")
    }

    fn find(&mut self, _: u32, _: u32) -> Option<Found<'_>> {
        unreachable!("each rank has a host of its own")
    }

    fn pass(&mut self, _: u32) {}
}

pub struct Rank {
    pub seat: Seat,
    /// 1 in the second group of an intercommunicator.
    pub side: usize,
    pub run: Run<usize>,
    pub inputs: Vec<Vec<u64>>,
    pub outputs: Vec<Vec<u64>>,
    /// The distance between elements, in bytes.
    pub stride: isize,
    pub combine: Combine,
    pub result: Option<Result<(), Fault>>,
}

impl Rank {
    pub fn plan(&mut self) -> &mut Schedule {
        &mut self.run.schedule
    }

    /// Binds the areas that the test has not bound itself.
    fn start(&mut self) {
        // SAFETY: the vectors outlive the run, and are not touched meanwhile.
        let region =
            |area: &mut Vec<u64>| unsafe { Region::contiguous(area.as_mut_ptr().cast(), area.len() * WORD) };
        let memory = &mut self.run.memory;
        memory.inputs.extend(self.inputs.iter_mut().skip(memory.inputs.len()).map(region));
        memory.outputs.extend(self.outputs.iter_mut().skip(memory.outputs.len()).map(region));
        self.run.start();
    }
}

/// Runs what `prepare` sets up for each rank of one group, or of two, until all are done.
pub fn run_to_end(sizes: &[u32], prepare: impl Fn(&mut Rank)) -> Vec<Rank> {
    let mut ranks = Vec::new();
    for (side, &size) in sizes.iter().enumerate() {
        for rank in 0..size {
            let seat = Seat { rank, size, remote_size: sizes.get(1 - side).copied() };
            let (run, inputs, outputs) = Default::default();
            let mut rank =
                Rank { seat, side, run, inputs, outputs, stride: WORD as isize, combine: join, result: None };
            rank.run.memory.elements = weft_coll::Elements::of(weft_datatype::Predefined::Uint64.datatype());
            prepare(&mut rank);
            rank.start();
            ranks.push(rank);
        }
    }
    let mut network = Network::default();
    while ranks.iter().any(|rank| rank.result.is_none()) {
        let (posted, mut moved) = (network.arrivals.len(), false);
        for (me, rank) in ranks.iter_mut().enumerate().filter(|(_, rank)| rank.result.is_none()) {
            let firsts = [rank.side, 1 - rank.side].map(|side| side * sizes[0] as usize);
            // SAFETY: the run is started, and there is no kernel.
            match unsafe { rank.run.advance(&mut Port { network: &mut network, me, firsts }) } {
                Progress::Waiting => continue,
                Progress::Apply(operands) => apply(rank.combine, operands, rank.stride),
                Progress::Done(result) => rank.result = Some(result),
            }
            moved = true;
        }
        assert!(moved || network.arrivals.len() > posted, "groups of {sizes:?} are deadlocked");
    }
    assert!(network.arrivals.iter().all(Option::is_some), "groups of {sizes:?} left a message unmatched");
    ranks
}

/// Runs a collective that must succeed, and compares each rank's outputs, joined, with `expected`.
pub fn check(sizes: &[u32], prepare: impl Fn(&mut Rank), expected: impl Fn(&Rank) -> Vec<u64>) {
    for rank in run_to_end(sizes, prepare) {
        assert_eq!(rank.result, Some(Ok(())), "at {:?}", rank.seat);
        assert_eq!(rank.outputs.concat(), expected(&rank), "at {:?}", rank.seat);
    }
}
