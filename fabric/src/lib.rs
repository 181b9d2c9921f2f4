//! Bytes between two processes. Nothing here knows tags, ranks or communicators, and nothing blocks.

mod frame;
pub mod shm;

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;

use weft_os::copy::Stores;
use weft_os::settings::{self, SettingError};
use weft_pmi::{Job, ProcessId};

pub use frame::{Flow, Frame, Limits, MAX_HEAD_WORDS, PeerId, Sink, TINY_BYTES, Urgency, Word};
use shm::{Shm, Sleep, Tally};

#[derive(Debug, thiserror::Error)]
pub enum FabricError {
    #[error("cannot map {bytes} bytes of shared memory: {cause}; check `ulimit -v` and `ulimit -f`")]
    SharedMemory { bytes: usize, cause: io::Error },
    #[error("no transport reaches {0}")]
    Unreachable(ProcessId),
    #[error(transparent)]
    Setting(#[from] SettingError),
}

/// How frames get to one peer, in words for the user.
#[derive(Debug, PartialEq, Eq)]
pub struct Route {
    pub transport: String,
    pub device: String,
}

/// All of one process's transports.
pub struct Fabric {
    job: Job,
    /// By index in the job, for the processes that have been sent to.
    known: Vec<Option<PeerId>>,
    shm: Shm,
}

impl Fabric {
    /// `host_memory` is the memory file that the job's processes on this host share.
    pub fn open(job: &Job, host_memory: OwnedFd) -> Result<Fabric, FabricError> {
        let options = shm::Options {
            lanes: settings::SHM_LANES.number(0..=shm::MAX_LANES as u64)? as usize,
            cross_copy: settings::SHM_CROSS_COPY.flag()?,
        };
        Fabric::with_options(job, host_memory, options)
    }

    pub fn with_options(
        job: &Job,
        host_memory: OwnedFd,
        options: shm::Options,
    ) -> Result<Fabric, FabricError> {
        if let (true, Some(launcher)) = (options.cross_copy, job.launcher_pid) {
            weft_os::cross_copy::admit_descendants_of(launcher);
        }
        let (hosts, index) = (&job.hosts, job.me.index);
        let shm = Shm::join(
            host_memory,
            hosts.local_count(hosts.host_of(index)),
            hosts.local_index(index),
            options,
        )?;
        Ok(Fabric { job: job.clone(), known: Vec::new(), shm })
    }

    #[inline(always)]
    pub fn me(&self) -> ProcessId {
        self.job.me
    }

    pub fn shares_memory_with(&self, process: ProcessId) -> bool {
        let Job { me, hosts, .. } = &self.job;
        process.job == me.job && hosts.host_of(process.index) == hosts.host_of(me.index)
    }

    /// The peer for a process that [`Fabric::peer`] has met.
    #[inline(always)]
    pub fn known_peer(&self, process: ProcessId) -> Option<PeerId> {
        self.known.get(process.index as usize).copied().flatten().filter(|_| process.job == self.job.me.job)
    }

    /// State for a peer is made on first use.
    pub fn peer(&mut self, process: ProcessId) -> Result<PeerId, FabricError> {
        if let Some(peer) = self.known_peer(process) {
            return Ok(peer);
        }
        if !self.shares_memory_with(process) {
            return Err(FabricError::Unreachable(process));
        }
        let (index, peer) =
            (process.index as usize, PeerId::shm(self.shm.link(self.job.hosts.local_index(process.index))));
        self.known.resize(self.known.len().max(index + 1), None);
        self.known[index] = Some(peer);
        Ok(peer)
    }

    pub fn peers(&self) -> impl Iterator<Item = PeerId> + use<> {
        (0..self.shm.link_count()).map(PeerId::shm)
    }

    /// Whether frames to `peer` have a path of their own.
    pub fn has_lane(&self, peer: PeerId) -> bool {
        self.shm.has_lane(peer.link())
    }

    pub fn route(&mut self, peer: PeerId) -> Route {
        let device = if self.shm.reaches(peer.link()) { "cross-process copy" } else { "two-copy pipeline" };
        Route { transport: "shm".to_owned(), device: device.to_owned() }
    }

    #[inline(always)]
    pub fn limits(&self, _peer: PeerId) -> Limits {
        shm::LIMITS
    }

    /// Whether a run of frames with `bytes` of payload in all would probably go at once.
    pub fn has_room(&mut self, peer: PeerId, frames: usize, bytes: usize) -> bool {
        self.shm.has_room(peer.link(), frames, bytes)
    }

    /// Sends one frame, whose payload `fill` writes in place. False if there is no room now.
    #[inline(always)]
    pub fn send(
        &mut self,
        to: PeerId,
        urgency: Urgency,
        head: &[u64],
        payload_bytes: usize,
        fill: impl FnOnce(&mut [u8], Stores),
    ) -> bool {
        self.shm.send(to.link(), urgency, head, payload_bytes, fill)
    }

    /// Sends a tiny frame if its quickest path is free. If not, [`Fabric::send`] may still find room.
    #[inline(always)]
    pub fn send_tiny(&mut self, to: PeerId, head: [u64; 3], payload: &[u8]) -> bool {
        self.shm.send_tiny(to.link(), head, payload)
    }

    /// Hands frames that have arrived to `sink`, and returns whether there were any.
    #[inline(always)]
    pub fn poll(&mut self, sink: &mut impl Sink) -> bool {
        self.shm.poll(sink)
    }

    /// Whether something waits for room, which wakes nobody when it comes.
    pub fn is_blocked(&self) -> bool {
        self.shm.is_blocked()
    }

    pub fn announce_sleep(&self) -> Sleep {
        self.shm.announce_sleep()
    }

    /// Wakes this process's own sleeping threads.
    pub fn wake(&self) {
        self.shm.wake();
    }

    /// Whether the peer is on this host, but shares no cache with this process.
    pub fn is_far(&self, peer: PeerId) -> bool {
        self.shm.is_far(peer.link())
    }

    /// Direct access to a peer's memory, if this process has it.
    pub fn direct(&mut self, peer: PeerId) -> Option<Direct<'_>> {
        self.shm.reaches(peer.link()).then(|| Direct { shm: &mut self.shm, link: peer.link() })
    }

    /// A counter from which this process and the sender of a large message claim its pieces.
    pub fn open_tally(&mut self) -> Option<Tally> {
        self.shm.open_tally()
    }

    /// Every byte must have been claimed.
    pub fn close_tally(&mut self, tally: Tally) {
        self.shm.close_tally(tally);
    }

    /// Claims about `wanted` more of a message's `total` bytes. A sender names the `receiver`.
    pub fn claim(
        &self,
        receiver: Option<PeerId>,
        tally: Tally,
        wanted: usize,
        total: usize,
    ) -> Option<Range<usize>> {
        self.shm.claim(receiver.map(PeerId::link), tally, wanted, total)
    }
}

/// Copies that are done when the call returns. After one has failed, the peer is out of reach.
pub struct Direct<'a> {
    shm: &'a mut Shm,
    link: u32,
}

impl Direct<'_> {
    /// # Safety
    /// `local` must be writable for `bytes`, and the peer must have offered `remote`.
    pub unsafe fn get(self, remote: u64, local: *mut u8, bytes: usize) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.shm.get(self.link, remote, local, bytes) }
    }

    /// # Safety
    /// `local` must be readable for `bytes`, and the peer must have offered `remote` for writing.
    pub unsafe fn put(self, remote: u64, local: *const u8, bytes: usize) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.shm.put(self.link, remote, local, bytes) }
    }
}
