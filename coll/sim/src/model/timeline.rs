//! Performs all processes' steps on a simulated clock.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use weft_coll::{Notice, Peer, Step};

use super::{
    COPY_PER_BYTE, EAGER_BYTES, FLAG_LATENCY, FLAG_OVERHEAD, GAP, GAP_PER_BYTE, HOST_OVERHEAD, LATENCY,
    OVERHEAD, REDUCE_PER_BYTE,
};
use crate::program::Cursor;
use crate::{Call, Job, Program};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Message {
    from: u32,
    to: u32,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Resume(u32),
    /// A long message may leave its host.
    Leave(Message),
    /// Its first byte is at the other host.
    Reach(Message),
}

struct Process {
    cursor: Cursor,
    host: usize,
    clock: f64,
    /// Messages to it and receives of its own that have not met, each with the time that it is there.
    offered: VecDeque<(Message, f64)>,
    expected: VecDeque<(u32, f64)>,
    open: usize,
    /// When the sends and receives that are no longer open end.
    settled: f64,
    is_waiting: bool,
    posts: Vec<(u32, f64)>,
    watchers: Vec<u32>,
}

struct Timeline<'a> {
    job: &'a Job,
    processes: Vec<Process>,
    /// When each host's adapter is next free, outwards and inwards.
    adapters: Vec<[f64; 2]>,
    /// Times are never negative, so their bits have their order.
    events: BinaryHeap<Reverse<(u64, Event)>>,
}

/// From when all ranks of an intracommunicator enter together until the last leaves. Infinite if beyond `limit`.
pub fn time(job: &Job, call: &Call, limit: f64) -> f64 {
    let start = |rank| Process {
        cursor: Cursor::new(&Program::from(call.plan(job, rank)).steps, job.processes().len()),
        host: job.first.hosts.of(rank) as usize,
        clock: 0.0,
        offered: VecDeque::new(),
        expected: VecDeque::new(),
        open: 0,
        settled: 0.0,
        is_waiting: false,
        posts: Vec::new(),
        watchers: Vec::new(),
    };
    let mut line = Timeline {
        job,
        processes: job.processes().map(start).collect(),
        adapters: vec![[0.0; 2]; job.first.hosts.count() as usize],
        events: job.processes().map(|rank| Reverse((0, Event::Resume(rank)))).collect(),
    };
    while let Some(Reverse((now, event))) = line.events.pop() {
        let now = f64::from_bits(now);
        match event {
            _ if now > limit => return f64::INFINITY,
            Event::Resume(me) => {
                while line.at(me).cursor.step().is_some_and(|step| line.perform(me, step, now)) {
                    line.at(me).cursor.advance(|| call.plan(job, me).into());
                }
            }
            Event::Leave(message) => {
                let gone = line.leave(message, now);
                line.complete(message.from, gone);
            }
            Event::Reach(message) => {
                let there = line.occupy(message.to, 1, message.bytes, now).1;
                if message.bytes > EAGER_BYTES {
                    line.complete(message.to, there)
                } else {
                    line.offer(message, there)
                }
            }
        }
    }
    assert!(line.processes.iter().all(|process| process.cursor.step().is_none()), "{call:?} never ends");
    line.processes.iter().map(|process| process.clock).fold(0.0, f64::max)
}

impl Timeline<'_> {
    fn at(&mut self, rank: u32) -> &mut Process {
        &mut self.processes[rank as usize]
    }

    fn later(&mut self, time: f64, event: Event) {
        self.events.push(Reverse((time.to_bits(), event)));
    }

    fn is_remote(&self, one: u32, other: u32) -> bool {
        self.processes[one as usize].host != self.processes[other as usize].host
    }

    /// Returns false if the step must wait.
    fn perform(&mut self, me: u32, step: Step, now: f64) -> bool {
        let clock = self.at(me).clock;
        let cost = match step {
            // Adapters serve in order of time, so nobody may send far ahead of the others.
            Step::Send { .. } if clock > now + OVERHEAD => {
                self.later(clock, Event::Resume(me));
                return false;
            }
            Step::Send { to: Peer::Local(to) | Peer::Remote(to), data } => {
                self.send(Message { from: me, to, bytes: data.bytes }, clock)
            }
            Step::Receive { from: Peer::Local(from) | Peer::Remote(from), .. } => {
                let Process { open, offered, expected, .. } = self.at(me);
                *open += 1;
                match offered.iter().position(|(it, _)| it.from == from).and_then(|nth| offered.remove(nth)) {
                    Some((message, there)) => self.meet(message, there.max(clock)),
                    None => expected.push_back((from, clock)),
                }
                0.0
            }
            Step::Wait => {
                let process = self.at(me);
                process.is_waiting = process.open > 0;
                if process.is_waiting {
                    return false;
                }
                (process.settled - clock).max(0.0)
            }
            Step::Copy { data, .. } => data.bytes as f64 * COPY_PER_BYTE,
            Step::Reduce { right, .. } => right.bytes as f64 * REDUCE_PER_BYTE,
            Step::Post { beat, data, hole } => {
                let cost = FLAG_OVERHEAD + (data.bytes - (hole.1 - hole.0) as usize) as f64 * COPY_PER_BYTE;
                self.at(me).posts.push((beat, clock + cost + FLAG_LATENCY));
                for watcher in std::mem::take(&mut self.at(me).watchers) {
                    self.later(now, Event::Resume(watcher));
                }
                cost
            }
            Step::Fetch { from, into } => return self.read(me, from, into.bytes as f64 * COPY_PER_BYTE),
            Step::Combine { left, right } => {
                return self.read(me, left, right.bytes as f64 * REDUCE_PER_BYTE);
            }
        };
        self.at(me).clock += cost;
        true
    }

    fn read(&mut self, me: u32, notice: Notice, cost: f64) -> bool {
        let owner = self.at(self.job.member(me, notice.member).expect("the schedule is right"));
        let Ok(nth) = owner.posts.binary_search_by_key(&notice.beat, |&(beat, _)| beat) else {
            owner.watchers.push(me);
            return false;
        };
        let seen = owner.posts[nth].1;
        self.at(me).clock = self.at(me).clock.max(seen) + FLAG_OVERHEAD + cost;
        true
    }

    /// Returns what it costs the sender.
    fn send(&mut self, message: Message, clock: f64) -> f64 {
        let is_remote = self.is_remote(message.from, message.to);
        let (mut cost, latency) = if is_remote { (OVERHEAD, LATENCY) } else { (HOST_OVERHEAD, FLAG_LATENCY) };
        if message.bytes > EAGER_BYTES {
            self.at(message.from).open += 1;
            self.offer(message, clock + cost + latency);
        } else if is_remote {
            self.leave(message, clock + cost);
        } else {
            cost += message.bytes as f64 * COPY_PER_BYTE;
            self.offer(message, clock + cost + latency);
        }
        cost
    }

    /// Returns when the adapter starts on the message, and when it is through.
    fn occupy(&mut self, rank: u32, direction: usize, bytes: usize, now: f64) -> (f64, f64) {
        let free = &mut self.adapters[self.processes[rank as usize].host][direction];
        let start = free.max(now);
        *free = start + GAP.max(bytes as f64 * GAP_PER_BYTE);
        (start, *free)
    }

    fn leave(&mut self, message: Message, now: f64) -> f64 {
        let (start, end) = self.occupy(message.from, 0, message.bytes, now);
        self.later(start + LATENCY, Event::Reach(message));
        end
    }

    fn offer(&mut self, message: Message, there: f64) {
        let Process { offered, expected, .. } = self.at(message.to);
        match expected.iter().position(|&(from, _)| from == message.from).and_then(|nth| expected.remove(nth))
        {
            Some((_, posted)) => self.meet(message, there.max(posted)),
            None => offered.push_back((message, there)),
        }
    }

    /// The receiver takes its messages one at a time, and copies all but the long ones from other hosts.
    fn meet(&mut self, message: Message, now: f64) {
        let (is_remote, is_long) = (self.is_remote(message.from, message.to), message.bytes > EAGER_BYTES);
        if is_remote && is_long {
            return self.later(now + OVERHEAD + LATENCY, Event::Leave(message));
        }
        let cost = if is_remote { OVERHEAD } else { HOST_OVERHEAD } + message.bytes as f64 * COPY_PER_BYTE;
        let end = self.at(message.to).settled.max(now) + cost;
        self.complete(message.to, end);
        if is_long {
            self.complete(message.from, end + FLAG_LATENCY);
        }
    }

    fn complete(&mut self, rank: u32, time: f64) {
        let process = self.at(rank);
        (process.open, process.settled) = (process.open - 1, process.settled.max(time));
        if process.open == 0 && std::mem::take(&mut process.is_waiting) {
            let time = process.settled;
            self.later(time, Event::Resume(rank));
        }
    }
}
