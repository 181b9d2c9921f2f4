//! Serving the links between jobs, from the call that opens one to its end.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use super::door::Visitor;
use super::link::{self, Link};
use super::{Foreign, Standing, no_room};
use crate::networks::Paths;
use crate::shm::Shm;
use crate::{FabricError, PeerId, Sink};

/// The key of the door's events. A link's is its id.
pub const DOOR: u64 = u64::MAX;

const SILENCE_CHECK_PERIOD: Duration = Duration::from_secs(1);

impl Foreign {
    #[inline(never)]
    pub fn poll(&mut self, paths: Option<&mut Paths>, sink: &mut impl Sink) -> bool {
        let mut busy = false;
        for id in &self.in_memory {
            busy |= self.links.get_mut(id).is_some_and(|link| link.poll_memory(sink));
        }
        if self.laziness.skips_poll() {
            return busy;
        }
        let stirred = self.poll_sockets(paths, sink);
        if self.laziness.is_idle_after(stirred) {
            self.laziness.skip_some_polls();
        }
        busy | stirred
    }

    fn poll_sockets(&mut self, paths: Option<&mut Paths>, sink: &mut impl Sink) -> bool {
        let ready = self.events.ready();
        for id in ready.iter().filter(|&&key| key != DOOR).map(|&key| PeerId::new(key as u32)) {
            match self.link(id).read(sink) {
                Ok(false) => {}
                Ok(true) => self.close(id, None, sink),
                Err(cause) => self.close(id, Some(cause), sink),
            }
        }
        if ready.contains(&DOOR) {
            self.admit_all(paths).unwrap_or_else(|error| sink.fail(error));
        }
        self.check_silence(sink);
        let tidied = self.tidy(sink);
        !ready.is_empty() || tidied
    }

    pub(super) fn admit_all(&mut self, mut paths: Option<&mut Paths>) -> Result<(), FabricError> {
        let expected = self.jobs.values().map(|job| job.cards.len()).sum();
        while let Some(Visitor { process, stream, memory }) = self.door.admit(expected).map_err(no_room)? {
            let memory = match memory {
                Some(file) => Some(link::join_memory(file, false, self.shm, self.knocker)?),
                None if stream.is_tcp() => None,
                // The kernel drops a descriptor that the receiver has no room for.
                None => return Err(no_room(rustix::io::Errno::MFILE.into())),
            };
            let id = self.ids.take(paths.as_deref_mut());
            self.events.add(&stream, id.index() as u64).map_err(no_room)?;
            self.add(id, Link::admitted(process, id, stream, memory));
        }
        Ok(())
    }

    fn check_silence(&mut self, sink: &mut impl Sink) {
        if self.links.len() > self.in_memory.len()
            && self.last_silence_check.elapsed() >= SILENCE_CHECK_PERIOD
        {
            self.last_silence_check = Instant::now();
            let silent = self.links.iter().filter_map(|(&id, link)| Some((id, link.check_silence().err()?)));
            Vec::from_iter(silent).into_iter().for_each(|(id, cause)| self.close(id, Some(cause), sink));
        }
    }

    /// Does what is due for links that are pushing, leaving or retired. Returns whether any has moved on.
    pub(super) fn tidy(&mut self, sink: &mut impl Sink) -> bool {
        let counts = |foreign: &Foreign| (foreign.leaving.len(), foreign.links.len());
        let before = counts(self);
        for id in Vec::from_iter(self.leaving.extract_if(|&id| !sink.is_busy_with(id))) {
            self.link(id).say_farewell();
            self.part(id, sink);
            self.retire(id);
            self.pushing.insert(id);
        }
        for id in Vec::from_iter(self.pushing.drain()) {
            match self.links.get_mut(&id).map_or(Ok(true), |link| link.push(&self.events)) {
                Ok(is_done) => self.pushing.extend((!is_done).then_some(id)),
                Err(cause) => self.close(id, Some(cause), sink),
            }
        }
        for id in
            Vec::from_iter(self.retired.extract_if(|&id| self.links[&id].is_closed() && sink.forget(id)))
        {
            self.links.remove(&id);
            self.ids.spare.push(id);
        }
        counts(self) != before
    }

    /// Without a `cause`, the peer has said farewell.
    fn close(&mut self, id: PeerId, cause: Option<io::Error>, sink: &mut impl Sink) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let (process, had_parted) = (link.process, link.has_parted);
        link.close(&self.events, sink);
        self.leaving.remove(&id);
        let standing = self.jobs.get(&process.job).map(|job| job.standing);
        let is_needed = standing == Some(Standing::Connected) || sink.is_busy_with(id);
        if let Some(loss) =
            cause.filter(|_| is_needed && !had_parted).and_then(|cause| self.loss(&self.links[&id], &cause))
        {
            sink.fail(loss);
        }
        self.part(id, sink);
        if standing.is_none() {
            self.retire(id);
        }
    }

    fn part(&mut self, id: PeerId, sink: &mut impl Sink) {
        self.in_memory.retain(|&other| other != id);
        sink.parted(id);
    }

    pub(super) fn retire(&mut self, id: PeerId) {
        let process = self.link(id).process;
        if self.chosen.get(&process) == Some(&id) {
            self.chosen.remove(&process);
        }
        self.retired.insert(id);
    }

    pub fn skip_no_poll(&mut self) {
        self.laziness.skip_no_poll();
    }

    fn memories(&self) -> impl Iterator<Item = &Shm> {
        self.in_memory.iter().filter_map(|id| self.links[id].memory.as_deref())
    }

    /// Whether something is to be done that wakes nobody when it can be.
    pub fn is_blocked(&self) -> bool {
        !self.pushing.is_empty() || self.memories().any(Shm::is_blocked)
    }

    /// Has the peers that write into memory knock from now on.
    pub fn announce_sleep(&self) {
        self.memories().for_each(|memory| drop(memory.announce_sleep()));
    }

    /// The descriptor to sleep on.
    pub fn prepare_sleep(&mut self) -> RawFd {
        self.skip_no_poll();
        self.events.as_fd().as_raw_fd()
    }
}
