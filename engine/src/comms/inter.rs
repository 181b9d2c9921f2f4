//! Joins two groups into an intercommunicator, through a leader in each.

use std::sync::Arc;

use weft_coll::algorithms::{barrier, bcast};
use weft_coll::{Root, Span};
use weft_comm::{Communicator, Group};

use super::checked_tag;
use super::creation::{Offer, OfferBytes};
use crate::collectives::{Channel, Purpose};
use crate::{CommId, Guard, Result, error};

/// What a leader needs to reach the other. It is significant at the leaders alone.
#[derive(Clone, Copy)]
pub struct Bridge {
    pub comm: CommId,
    pub remote_leader: i32,
    pub tag: i32,
}

/// The agreed context with the length of the remote group's description, and that description.
/// A length of zero tells a group that its leader failed.
type Terms = (OfferBytes, Vec<u8>);

fn described_bytes(offer: &OfferBytes) -> usize {
    Offer::from_bytes(offer).numbers[0] as usize
}

pub(super) fn checked_rank(name: &str, rank: i32, group: &Group) -> Result<u32> {
    let valid = u32::try_from(rank).ok().filter(|&rank| rank < group.size());
    valid.ok_or_else(|| error!(Rank, "{name} is {rank}, but its group has ranks 0 to {}", group.size() - 1))
}

impl Guard<'_> {
    /// It matters only at the leader whether there is a bridge.
    pub fn create_intercomm(&mut self, comm: CommId, leader: i32, bridge: Result<Bridge>) -> Result<CommId> {
        let own = self.intracomm(comm, "local_comm")?;
        let (local, rank) = (own.local().clone(), own.rank());
        let leader = checked_rank("local_leader", leader, &local)?;
        self.creating(|mpi| {
            mpi.exchange(comm, None, &mut [], barrier::plan)?;
            let met = (rank == leader).then(|| mpi.meet_leader(&local, bridge?)).transpose();
            let (mut offer, mut description) = met.clone().ok().flatten().unwrap_or_default();
            mpi.tell_group(comm, leader, &mut offer)?;
            met?;
            if described_bytes(&offer) == 0 {
                return Err(error!(Other, "the local leader, rank {leader}, could not reach the remote one"));
            }
            description.resize(described_bytes(&offer), 0);
            mpi.tell_group(comm, leader, &mut description)?;

            let remote = Group::from_bytes(&description);
            let remote = remote.ok_or_else(|| error!(Intern, "the remote leader's group is malformed"))?;
            if let Some(rank) = remote.processes().find_map(|process| local.rank_of(process)) {
                return Err(error!(
                    Comm,
                    "rank {rank} of the local group is in both groups, which must be disjoint"
                ));
            }
            let context = Offer::from_bytes(&offer).context;
            mpi.add_comm(comm, Communicator::new(context, rank, local, Some(Arc::new(remote))))
        })
    }

    fn tell_group(&mut self, comm: CommId, leader: u32, record: &mut [u8]) -> Result<()> {
        let bytes = record.len();
        self.exchange(comm, None, record, |plan, scene| bcast::plan(plan, scene, Root::Local(leader), bytes))
    }

    fn meet_leader(&mut self, local: &Group, bridge: Bridge) -> Result<Terms> {
        let other = checked_rank("remote_leader", bridge.remote_leader, self.comm(bridge.comm)?.peers())?;
        let channel = Channel { purpose: Purpose::Leaders, tag: checked_tag(bridge.tag)? };
        let swap = |mpi: &mut Self, record: &mut [u8], ours: usize| {
            let (sent, theirs) = (Span::output(ours), record.len() - ours);
            mpi.exchange(bridge.comm, Some(channel), record, |plan, scene| {
                plan.swap(scene.seat.peer(other), sent, sent.part(ours, theirs));
            })
        };

        let mut descriptions = local.to_bytes();
        let own_bytes = descriptions.len();
        let mut offers = [self.offer([own_bytes as i32, 0]); 2];
        swap(self, offers.as_flattened_mut(), size_of::<OfferBytes>())?;
        descriptions.resize(own_bytes + described_bytes(&offers[1]), 0);
        swap(self, &mut descriptions, own_bytes)?;

        let offers = offers.each_ref().map(Offer::from_bytes);
        Ok((
            Offer { context: Offer::winner(offers), ..offers[1] }.to_bytes(),
            descriptions.split_off(own_bytes),
        ))
    }
}
