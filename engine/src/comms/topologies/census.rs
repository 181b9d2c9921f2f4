//! The exchange by which members agree on a topology, and hand each other its edges.
//!
//! In round i everybody talks to the rank 2^i ahead, as in a barrier. An edge goes along in the rounds that
//! add up to its way. Cost: ⌈log₂ p⌉ rounds, each with a second message where there are edges to pass on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use weft_coll::{Peer, Span};
use weft_pml::ContextId;

use crate::{CommId, Guard, Result, error};

/// Four numbers, of which the first is the rank that they are for.
pub(super) type Parcel = [u32; 4];

type ParcelBytes = [[u8; 4]; 4];

/// What members bring, of which the least prevails: a context, a fingerprint of the arguments that all must
/// share, its complement, and the rank of a member with bad arguments.
type Ballot = [u128; 4];

const NOBODY: u128 = u128::MAX;

/// The same on all ranks for equal values.
pub(in crate::comms) fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Guard<'_> {
    /// Fails on all members if any has no `proposal`, or if the fingerprints of those differ. Otherwise
    /// `parcels` become those that are for this rank. To be called within [`Guard::creating`].
    pub(super) fn census<T>(
        &mut self,
        comm: CommId,
        proposal: Result<T>,
        fingerprint: impl FnOnce(&T) -> u64,
        parcels: &mut Vec<Parcel>,
    ) -> Result<(ContextId, T)> {
        let members = self.intracomm(comm, "comm_old")?;
        let (rank, size) = (members.rank(), members.size());
        let (print, failed) = proposal.as_ref().map_or((0, rank.into()), |own| (fingerprint(own), NOBODY));
        let mut ballot: Ballot = [self.pml.mint_context().to_bits(), print.into(), (!print).into(), failed];
        for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let peers = [rank + distance, rank + size - distance].map(|other| Peer::Local(other % size));
            let goes_along = |parcel: &mut Parcel| ((parcel[0] + size - rank) % size) & distance != 0;
            let leaving = parcels.extract_if(.., goes_along).map(|parcel| parcel.map(u32::to_le_bytes));
            let mut freight: Vec<ParcelBytes> = leaving.collect();
            let sent = freight.len();

            let [context, low, high, failed] = ballot;
            let mut notes = [[context, low, high, failed, sent as u128].map(u128::to_le_bytes); 2];
            self.pass_on(comm, peers, notes.as_flattened_mut().as_flattened_mut(), size_of::<[u128; 5]>())?;
            let [theirs @ .., coming] = notes[1].map(u128::from_le_bytes);
            ballot = std::array::from_fn(|at| ballot[at].min(theirs[at]));

            freight.resize(sent + coming as usize, ParcelBytes::default());
            let bytes = freight.as_flattened_mut().as_flattened_mut();
            self.pass_on(comm, peers, bytes, sent * size_of::<ParcelBytes>())?;
            parcels.extend(freight[sent..].iter().map(|parcel| parcel.map(u32::from_le_bytes)));
        }
        let (proposal, [context, lowest, highest, failed]) = (proposal?, ballot);
        if failed != NOBODY {
            return Err(error!(Other, "the arguments of rank {failed} are wrong; its error says how"));
        }
        if lowest as u64 != !(highest as u64) {
            return Err(error!(
                Topology,
                "the ranks describe different topologies, but all must give the same"
            ));
        }
        Ok((ContextId::from_bits(context), proposal))
    }

    /// Sends the first bytes of `record`, and receives the others. An empty part needs no message.
    fn pass_on(&mut self, comm: CommId, [to, from]: [Peer; 2], record: &mut [u8], sent: usize) -> Result<()> {
        let (leaving, coming) = (Span::output(sent), record.len() - sent);
        self.exchange(comm, None, record, |plan, _| {
            if sent > 0 {
                plan.send(to, leaving);
            }
            if coming > 0 {
                plan.receive(from, leaving.part(sent, coming));
            }
        })
    }
}
