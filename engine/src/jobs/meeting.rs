//! Introducing the members of two groups to each other, if they are of more than one job.
//!
//! Every member's card goes to every other. So all who ever share a group know each other, and no other way of
//! making a communicator has anything to add.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use weft_comm::Communicator;
use weft_fabric::Card;
use weft_pmi::ProcessId;

use crate::comms::{Party, decode, encode};
use crate::{CommId, Error, Guard, Result};

/// It holds a card with the longest host name and the most addresses.
const ENTRY_BYTES: usize = 256;
const MOST_CAUSE_BYTES: usize = 220;

/// What each member brings.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// Of all that chooses collective algorithms.
    tuning: u64,
    card: Result<Card, String>,
}

/// One process of each other job in the remote group, chosen so that they share the work.
fn watched_by(communicator: &Communicator) -> Vec<ProcessId> {
    let (remote, rank) = (communicator.peers(), communicator.rank());
    let own_job = communicator.local().process(rank).job;
    let in_turn = (0..remote.size()).map(|step| remote.process((rank + step) % remote.size()));
    let others = in_turn.rev().filter(|process| process.job != own_job);
    FxHashMap::from_iter(others.map(|process| (process.job, process))).into_values().collect()
}

impl Guard<'_> {
    /// Adds a new intercommunicator once its members can send to each other.
    pub(crate) fn meet_and_add(&mut self, party: &mut Party, communicator: Communicator) -> Result<CommId> {
        let (jobs, remote) = (self.other_jobs_in(&communicator), communicator.peers().clone());
        if jobs.is_empty() {
            return self.add_comm(party.comm, communicator);
        }
        self.jobs.meeting.push(remote.clone());
        let added = self.meet(party, &communicator).and_then(|()| self.add_comm(party.comm, communicator));
        self.jobs.meeting.retain(|group| !Arc::ptr_eq(group, &remote));
        self.review(jobs);
        added
    }

    fn meet(&mut self, party: &mut Party, communicator: &Communicator) -> Result<()> {
        let mut cards = self.swap_cards(party, false)?;
        if Card::lack_a_network(&cards) {
            cards = self.swap_cards(party, true)?;
        }
        self.fabric().introduce(cards);
        let is_member =
            |process| communicator.local().contains(process) || communicator.peers().contains(process);
        let watched = watched_by(communicator);
        let readiness = self.wait_until(|engine| match engine.fabric().is_ready_for(is_member, &watched) {
            Ok(is_ready) => is_ready.then_some(Ok(())),
            Err(cause) => Some(Err(shortened(cause.to_string()))),
        });
        // This is the barrier too.
        self.swap_all(party, &readiness)?
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|cause| Error::new(party.class, cause))?;
        self.fabric().renew(is_member);
        Ok(())
    }

    /// All members of both groups get the same cards, or all fail.
    fn swap_cards(&mut self, party: &mut Party, for_network: bool) -> Result<Vec<Card>> {
        let card = self.fabric().card(for_network).map_err(|cause| shortened(cause.to_string()));
        let tuning = self.tuning_checksum();
        let entries = self.swap_all(party, &Entry { tuning, card })?;
        let checked = |entry: Entry| match entry.tuning == tuning {
            true => entry.card,
            false => {
                Err("the jobs' collectives would not match; give all the same WEFT_TUNING, WEFT_ALGORITHM, \
                          WEFT_REPRODUCIBLE and build of Weft"
                    .to_owned())
            }
        };
        entries
            .into_iter()
            .map(checked)
            .collect::<Result<_, _>>()
            .map_err(|cause| Error::new(party.class, cause))
    }

    /// What each member of both groups gave. Nobody leaves before all have come.
    fn swap_all<T: Serialize + DeserializeOwned>(&mut self, party: &mut Party, own: &T) -> Result<Vec<T>> {
        let (mut entry, own) = ([0; ENTRY_BYTES], encode(own));
        entry[..own.len()].copy_from_slice(&own);
        let ours = self.gather_all(party.comm, entry)?;
        let mut all = ours.iter().map(|entry| decode(entry)).collect::<Result<Vec<T>>>()?;
        let theirs: Vec<T> = self.lead(party, |mpi, party| mpi.swap(party, &all))?;
        all.extend(theirs);
        Ok(all)
    }
}

fn shortened(mut cause: String) -> String {
    cause.truncate(cause.floor_char_boundary(MOST_CAUSE_BYTES));
    cause
}
