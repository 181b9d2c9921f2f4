//! Joins two groups into an intercommunicator, through a leader in each.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weft_coll::algorithms::{barrier, bcast};
use weft_coll::{Root, Span};
use weft_comm::{Communicator, Group};
use weft_fabric::Line;

use super::checked_tag;
use super::creation::{Offer, OfferBytes};
use crate::collectives::{Channel, Purpose};
use crate::{Class, CommId, Error, Guard, Result, error};

/// What a leader needs to reach the other. It is significant at the leaders alone.
#[derive(Clone, Copy)]
pub struct Bridge {
    pub comm: CommId,
    pub remote_leader: i32,
    pub tag: i32,
}

/// How the two leaders talk.
pub(crate) enum Way {
    Bridge(Bridge),
    Line(Line),
}

/// One of the two groups, as each of its members sees it.
pub(crate) struct Party {
    pub comm: CommId,
    leader: u32,
    /// At the leader, once it has reached the other.
    pub way: Option<Way>,
    /// Of the errors that the leader passes on.
    pub class: Class,
}

pub(super) fn checked_rank(name: &str, rank: i32, group: &Group) -> Result<u32> {
    let valid = u32::try_from(rank).ok().filter(|&rank| rank < group.size());
    valid.ok_or_else(|| error!(Rank, "{name} is {rank}, but its group has ranks 0 to {}", group.size() - 1))
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("it is plain data")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| error!(Intern, "another process made a different call"))
}

impl Party {
    pub fn new(comm: CommId, leader: u32, class: Class) -> Party {
        Party { comm, leader, way: None, class }
    }
}

impl Guard<'_> {
    /// It matters only at the leader whether there is a bridge.
    pub fn create_intercomm(&mut self, comm: CommId, leader: i32, bridge: Result<Bridge>) -> Result<CommId> {
        let leader = checked_rank("local_leader", leader, self.intracomm(comm, "local_comm")?.local())?;
        self.join_groups(Party::new(comm, leader, Class::Other), |_| bridge.map(Way::Bridge))
    }

    /// The leader calls `reach` once all its group has come.
    pub(crate) fn join_groups(
        &mut self,
        mut party: Party,
        reach: impl FnOnce(&mut Self) -> Result<Way>,
    ) -> Result<CommId> {
        let own = self.comm(party.comm)?;
        let (local, rank) = (own.local().clone(), own.rank());
        self.creating(|mpi| {
            mpi.exchange(party.comm, None, &mut [], barrier::plan)?;
            let (offers, description): ([OfferBytes; 2], Vec<u8>) = mpi.lead(&mut party, |mpi, party| {
                party.way = Some(reach(mpi)?);
                let ours = mpi.offer([0, 0]);
                let (theirs, description) = mpi.swap(party, &(ours, local.to_bytes()))?;
                Ok(([ours, theirs], description))
            })?;
            let remote = Group::from_bytes(&description);
            let remote =
                Arc::new(remote.ok_or_else(|| error!(Intern, "the remote leader's group is malformed"))?);
            if let Some(rank) = remote.processes().find_map(|process| local.rank_of(process)) {
                return Err(error!(
                    Comm,
                    "rank {rank} of the local group is in both groups, which must be disjoint"
                ));
            }
            let context = Offer::winner(offers.iter().map(Offer::from_bytes));
            let communicator = Communicator::new(context, rank, local, Some(remote));
            mpi.meet_and_add(&mut party, communicator)
        })
    }

    /// Runs `work` at the leader, and gives every member its result.
    pub(crate) fn lead<T: Serialize + DeserializeOwned>(
        &mut self,
        party: &mut Party,
        work: impl FnOnce(&mut Self, &mut Party) -> Result<T>,
    ) -> Result<T> {
        let own = (self.comm(party.comm)?.rank() == party.leader).then(|| work(self, party));
        let mut told = own.as_ref().map_or(Vec::new(), |own| encode(&own.as_ref().map_err(Error::to_string)));
        let mut length = told.len().to_le_bytes();
        self.tell_party(party, &mut length)?;
        told.resize(usize::from_le_bytes(length), 0);
        self.tell_party(party, &mut told)?;
        own.unwrap_or_else(|| {
            let failure = |cause| {
                Error::new(party.class, format_args!("at rank {}, which leads: {cause}", party.leader))
            };
            decode::<Result<T, String>>(&told)?.map_err(failure)
        })
    }

    fn tell_party(&mut self, party: &Party, record: &mut [u8]) -> Result<()> {
        let (root, bytes) = (Root::Local(party.leader), record.len());
        self.exchange(party.comm, None, record, |plan, scene| bcast::plan(plan, scene, root, bytes))
    }

    /// At a leader: gives the other `ours`, and returns what it gave.
    pub(crate) fn swap<T: Serialize + DeserializeOwned>(&mut self, party: &mut Party, ours: &T) -> Result<T> {
        let theirs = match party.way.as_mut().expect("the leader has reached the other") {
            Way::Bridge(bridge) => self.swap_over(*bridge, encode(ours))?,
            Way::Line(line) => self.swap_on(line, &encode(ours)).map_err(|cause| {
                Error::new(
                    party.class,
                    format_args!("lost the other job while connecting to it ({cause}); see what it printed"),
                )
            })?,
        };
        decode(&theirs)
    }

    fn swap_over(&mut self, bridge: Bridge, mut messages: Vec<u8>) -> Result<Vec<u8>> {
        let other = checked_rank("remote_leader", bridge.remote_leader, self.comm(bridge.comm)?.peers())?;
        let channel = Channel { purpose: Purpose::Leaders, tag: checked_tag(bridge.tag)? };
        let swap = |mpi: &mut Self, record: &mut [u8], ours: usize| {
            let (sent, theirs) = (Span::output(ours), record.len() - ours);
            mpi.exchange(bridge.comm, Some(channel), record, |plan, scene| {
                plan.swap(scene.seat.peer(other), sent, sent.part(ours, theirs));
            })
        };
        let own_bytes = messages.len();
        let mut lengths = [own_bytes.to_le_bytes(); 2];
        swap(self, lengths.as_flattened_mut(), size_of::<usize>())?;
        messages.resize(own_bytes + usize::from_le_bytes(lengths[1]), 0);
        swap(self, &mut messages, own_bytes)?;
        Ok(messages.split_off(own_bytes))
    }
}
