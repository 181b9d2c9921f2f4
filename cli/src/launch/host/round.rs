//! What a machine keeps for one round of joins, which is one MPI job: memory, cards and the fence.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::os::fd::OwnedFd;
use std::{fs, io, mem};

use weft_pmi::control::new_host_memory;
use weft_pmi::{JobId, Term, shm_file_prefix};

#[derive(Default)]
pub struct Round {
    /// For each host, its memory and how many ranks have yet to get it.
    memories: HashMap<u32, (OwnedFd, u32)>,
    pub cards: HashMap<u32, Vec<u8>>,
    /// The ranks that wait for each card.
    pub askers: HashMap<u32, Vec<u32>>,
    /// The ranks that have joined, and have neither entered the fence nor left.
    pub at_work: HashSet<u32>,
    fenced: Vec<u32>,
    pub finalized: usize,
    /// Those that the coordinator was last told.
    pub terms: Vec<Term>,
}

impl Round {
    /// The memory for one more of a host's `ranks`. The last of them takes ours.
    pub fn memory(&mut self, host: u32, ranks: u32) -> io::Result<OwnedFd> {
        let mut entry = match self.memories.entry(host) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry((new_host_memory()?, ranks)),
        };
        entry.get_mut().1 -= 1;
        if entry.get().1 == 0 { Ok(entry.remove().0) } else { entry.get().0.try_clone() }
    }

    /// Returns whether that was all that the fence waited for on this machine.
    pub fn stop_work(&mut self, rank: u32) -> bool {
        self.at_work.remove(&rank) && self.at_work.is_empty() && !self.cards.is_empty()
    }

    /// Returns the same.
    pub fn enter_fence(&mut self, rank: u32) -> bool {
        self.fenced.push(rank);
        self.stop_work(rank)
    }

    /// Nobody leaves if a latecomer has joined meanwhile. The machine asks again when that one is done.
    pub fn leave_fence(&mut self) -> Vec<u32> {
        if self.at_work.is_empty() { mem::take(&mut self.fenced) } else { Vec::new() }
    }
}

/// The id of the job that ranks form when they join for the `round`th time.
pub fn job_of(first: JobId, round: u32) -> JobId {
    JobId(first.0.wrapping_add(u64::from(round) - 1))
}

/// Removes what libfabric's shm provider leaves of ranks that were killed.
pub fn remove_shm_files(first: JobId, rounds: u32) {
    let prefixes: Vec<_> = (1..=rounds).map(|round| shm_file_prefix(job_of(first, round))).collect();
    for file in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
        if prefixes.iter().any(|prefix| file.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
            // Another host on this machine may have been quicker.
            let _ = fs::remove_file(file.path());
        }
    }
}
