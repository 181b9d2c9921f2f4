//! Performs all processes' steps, with a network that buffers nothing and posts that wait as long as they may.
//!
//! One order of events stands for all: a step that can go on stays so, messages meet in a fixed order, and the
//! rules on buffers and boards leave no data that two orders would see differently.

use std::collections::VecDeque;

use weft_coll::{MOST_BEATS_AHEAD, Notice, POST_BYTES, Peer, Shared, Span, Step};

use super::buffers::{Buffers, overlap};
use super::meaning;
use super::store::{self, Stretch, address, post_address};
use crate::program::Cursor;
use crate::{Call, Job, Kind, Program};

/// A bit for each process that is known to have entered the collective. Empty unless it is a barrier.
type Entered = Vec<u64>;

struct Message {
    from: u32,
    data: Vec<Stretch>,
    entered: Entered,
}

pub struct Process {
    pub buffers: Buffers,
    pub entered: Entered,
    cursor: Cursor,
    shared: Option<Shared>,
    wants_boards: bool,
    /// Sends to this process, and its own receives, that have not met.
    offered: VecDeque<Message>,
    expected: VecDeque<(u32, Span)>,
    /// How many of its own sends and receives have not met.
    open: usize,
    /// What receives have brought, which counts only after the next wait.
    arriving: Entered,
    posts: Vec<(u32, Entered)>,
    /// It reads no beat below this.
    passed: u32,
    /// Those that wait for it to post or to pass.
    watchers: Vec<u32>,
}

struct Machine<'a> {
    job: &'a Job,
    call: &'a Call,
    processes: Vec<Process>,
    ready: VecDeque<u32>,
}

fn learn(known: &mut Entered, news: &Entered) {
    known.iter_mut().zip(news).for_each(|(known, news)| *known |= news);
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Returns the processes once all have finished.
pub fn run(job: &Job, call: &Call, plan: &dyn Fn(u32) -> Program) -> Result<Vec<Process>, String> {
    let start = |me: u32| {
        let Program { steps, scratch_bytes, shared, wants_boards } = plan(me);
        let mut entered = Vec::new();
        if matches!(call.kind, Kind::Barrier | Kind::Announce) {
            entered = vec![0; job.processes().len().div_ceil(64)];
            entered[me as usize / 64] = 1 << (me % 64);
        }
        // Scratch is laid out by elements.
        let element =
            if call.kind.reduces() && !call.operation.is_plain { call.operation.element_bytes } else { 1 };
        let scratch_bytes = scratch_bytes.iter().map(|bytes| bytes - bytes % element).collect();
        Process {
            buffers: Buffers::new(me, meaning::of(job, call, me), scratch_bytes),
            arriving: entered.clone(),
            entered,
            cursor: Cursor::new(&steps, job.processes().len()),
            shared,
            wants_boards,
            offered: VecDeque::new(),
            expected: VecDeque::new(),
            open: 0,
            posts: Vec::new(),
            passed: shared.map_or(u32::MAX, |shared| shared.first_beat),
            watchers: Vec::new(),
        }
    };
    let processes = job.processes().map(start).collect();
    let mut machine = Machine { job, call, processes, ready: job.processes().collect() };
    job.processes().try_for_each(|me| machine.check_agreement(me))?;
    let blame = |me: u32, process: &Process, step: Step, fault: &str| {
        format!("process {me}, step {} ({step:?}): {fault}", process.cursor.done)
    };
    while let Some(me) = machine.ready.pop_front() {
        while let Some(step) = machine.at(me).cursor.step() {
            if !machine.perform(me, step).map_err(|fault| blame(me, machine.at(me), step, &fault))? {
                break;
            }
            machine.at(me).cursor.advance(|| plan(me));
        }
    }
    let mut processes = job.processes().zip(&machine.processes);
    let stuck = processes.find_map(|(me, it)| Some(blame(me, it, it.cursor.step()?, "deadlock")));
    stuck.map_or(Ok(machine.processes), Err)
}

impl Machine<'_> {
    fn at(&mut self, process: u32) -> &mut Process {
        &mut self.processes[process as usize]
    }

    fn check_agreement(&self, me: u32) -> Result<(), String> {
        let view = |process: u32| {
            let Process { shared, wants_boards, .. } = self.processes[process as usize];
            (wants_boards, shared.map(|shared| (shared.bytes, shared.beats)))
        };
        let (ours, firsts) = (view(me), view(self.job.members(me).next().unwrap_or(me)));
        if ours != firsts || ours.1.is_some() != (ours.0 && self.job.has_boards) {
            return Err(format!("process {me} and its host disagree about boards: {ours:?}, {firsts:?}"));
        }
        Ok(())
    }

    /// Returns false if the step must wait.
    fn perform(&mut self, me: u32, step: Step) -> Result<bool, String> {
        match step {
            Step::Send { to, data } => self.send(me, to, data)?,
            Step::Receive { from, into } => self.receive(me, from, into)?,
            Step::Wait => {
                let process = self.at(me);
                if process.open > 0 {
                    return Ok(false);
                }
                process.buffers.end_messages();
                learn(&mut process.entered, &process.arriving);
            }
            Step::Copy { data, into } => {
                let data = self.read_beside(me, data, into)?;
                self.at(me).buffers.write(into, &data)?;
            }
            Step::Reduce { left, right } => {
                let data = self.read_beside(me, left, right)?;
                self.reduce(me, &data, left.offset, right)?;
            }
            Step::Post { beat, data, hole } => return self.post(me, beat, data, hole),
            Step::Fetch { from, into } => {
                let Some(data) = self.find(me, from, into.bytes)? else { return Ok(false) };
                self.at(me).buffers.write(into, &data)?;
            }
            Step::Combine { left, right } => {
                require(self.call.operation.is_plain || right.bytes == 0, "the operation is not plain")?;
                let Some(data) = self.find(me, left, right.bytes)? else { return Ok(false) };
                self.reduce(me, &data, left.offset as usize, right)?;
            }
        }
        Ok(true)
    }

    fn read_beside(&mut self, me: u32, source: Span, target: Span) -> Result<Vec<Stretch>, String> {
        let buffers = &self.at(me).buffers;
        require(source.bytes == target.bytes, "lengths differ")?;
        require(!overlap(&buffers.locate(source)?, &buffers.locate(target)?), "source and target overlap")?;
        buffers.read(source)
    }

    fn reduce(&mut self, me: u32, left: &[Stretch], left_offset: usize, right: Span) -> Result<(), String> {
        let element = self.call.operation.element_bytes;
        let cuts = [left_offset, right.offset, right.bytes];
        require(right.bytes == 0 || cuts.iter().all(|cut| cut.is_multiple_of(element)), "cuts an element")?;
        let buffers = &mut self.at(me).buffers;
        buffers.write(right, &store::reduce(left, &buffers.read(right)?, element)?)
    }

    fn send(&mut self, me: u32, to: Peer, data: Span) -> Result<(), String> {
        let (to, sender) = (self.job.resolve(me, to).ok_or("no such peer")?, self.at(me));
        let message =
            Message { from: me, data: sender.buffers.begin_send(data)?, entered: sender.entered.clone() };
        sender.open += 1;
        let Process { expected, offered, .. } = self.at(to);
        match expected.iter().position(|&(from, _)| from == me).and_then(|nth| expected.remove(nth)) {
            Some((_, into)) => return self.deliver(message, to, into),
            None => offered.push_back(message),
        }
        Ok(())
    }

    fn receive(&mut self, me: u32, from: Peer, into: Span) -> Result<(), String> {
        let from = self.job.resolve(me, from).ok_or("no such peer")?;
        let Process { buffers, open, expected, offered, .. } = self.at(me);
        buffers.begin_receive(into)?;
        *open += 1;
        match offered.iter().position(|message| message.from == from).and_then(|nth| offered.remove(nth)) {
            Some(message) => return self.deliver(message, me, into),
            None => expected.push_back((from, into)),
        }
        Ok(())
    }

    fn deliver(&mut self, message: Message, to: u32, into: Span) -> Result<(), String> {
        let bytes: usize = message.data.iter().map(|stretch| stretch.bytes).sum();
        if bytes != into.bytes {
            return Err(format!(
                "lengths differ: {} sends {bytes} bytes, {to} expects {}",
                message.from, into.bytes
            ));
        }
        self.at(to).buffers.store.write(address(into), &message.data);
        learn(&mut self.at(to).arriving, &message.entered);
        for end in [message.from, to] {
            self.at(end).open -= 1;
            if self.at(end).open == 0 {
                self.ready.push_back(end);
            }
        }
        Ok(())
    }

    fn check_beat(&mut self, me: u32, beat: u32) -> Result<(), String> {
        require(self.at(me).shared.is_some_and(|shared| beat < shared.beats), "the beat is not announced")
    }

    fn post(&mut self, me: u32, beat: u32, data: Span, hole: (u32, u32)) -> Result<bool, String> {
        let (before, after, job) = (hole.0 as usize, hole.1 as usize, self.job);
        self.check_beat(me, beat)?;
        require(data.bytes <= POST_BYTES, "the post is too long")?;
        require(before <= after && after <= data.bytes, "the hole is outside the post")?;
        require(self.at(me).posts.last().is_none_or(|&(last, _)| last < beat), "beats do not rise")?;
        if let Some(old) = beat.checked_sub(MOST_BEATS_AHEAD)
            && let Some(slow) = job.members(me).find(|&member| self.at(member).passed <= old)
        {
            self.at(slow).watchers.push(me);
            return Ok(false);
        }
        let Process { buffers, posts, entered, .. } = self.at(me);
        for (start, end) in [(0, before), (after, data.bytes)] {
            buffers.store.write(post_address(beat) + start, &buffers.read(data.part(start, end - start))?);
        }
        posts.push((beat, entered.clone()));
        self.stir(me);
        Ok(true)
    }

    fn find(&mut self, me: u32, notice: Notice, bytes: usize) -> Result<Option<Vec<Stretch>>, String> {
        self.check_beat(me, notice.beat)?;
        require(notice.beat >= self.at(me).passed, "reads a beat that it has passed")?;
        let owner = self.at(self.job.member(me, notice.member).ok_or("no such member")?);
        let Ok(nth) = owner.posts.binary_search_by_key(&notice.beat, |&(beat, _)| beat) else {
            owner.watchers.push(me);
            return Ok(None);
        };
        let (start, news) = (post_address(notice.beat) + notice.offset as usize, owner.posts[nth].1.clone());
        let data =
            owner.buffers.store.read(start..start + bytes).ok_or("reads a post's hole, or past its end")?;
        learn(&mut self.at(me).entered, &news);
        if notice.next_beat > notice.beat {
            self.at(me).passed = notice.next_beat;
            self.stir(me);
        }
        Ok(Some(data))
    }

    fn stir(&mut self, process: u32) {
        self.ready.extend(self.processes[process as usize].watchers.drain(..));
    }
}
