//! One algorithm of one collective, forced through the table.

use std::fmt;

use weft_coll::algorithms::{
    allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter, scatter,
};
use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Blocks, Collective, Operation, Root, Scene, Schedule, Seat, Span, Tuning};

use crate::cluster::{Combine, WORD, join};

#[derive(Clone)]
pub struct Way {
    pub collective: Collective,
    pub algorithm: Algorithm,
    /// The strictest operation that the algorithm can serve.
    pub operation: Operation,
    pub combine: Combine,
    tuning: Tuning,
}

impl Way {
    /// Other collectives get their first algorithms, whatever the default table says.
    fn new(collective: Collective, algorithm: Algorithm) -> Way {
        let firsts = Collective::ALL.iter().map(|&other| Row::always(other, other.algorithms()[0]));
        let tuning = Tuning::default().preferring(firsts).preferring([Row::always(collective, algorithm)]);
        let commutes = !algorithm.keeps_the_tree();
        let operation = Operation { element_bytes: WORD, commutes, is_plain: false };
        Way {
            collective,
            algorithm,
            operation,
            combine: if commutes { u64::wrapping_add } else { join },
            tuning,
        }
    }

    /// The first algorithm of every collective.
    pub fn usual() -> Way {
        Way::new(Collective::Barrier, Algorithm::Dissemination)
    }

    /// Those that need no shared host.
    pub fn all(collective: Collective) -> impl Iterator<Item = Way> {
        let flat = collective.algorithms().iter().filter(|&&algorithm| algorithm != Algorithm::Hierarchy);
        flat.map(move |&algorithm| Way::new(collective, algorithm))
    }

    pub fn scene(&self, seat: Seat) -> Scene<'_> {
        Scene { seat, tuning: &self.tuning, placement: None }
    }

    /// Plans a call that is not in place, with equal blocks, or a vector as long as a block for each rank.
    pub fn plan(&self, plan: &mut Schedule, seat: Seat, root: u32, block: usize) {
        let (scene, root, blocks) = (self.scene(seat), Root::Local(root), Blocks::Even(block));
        let (vector, operation) = (Span::input(block * seat.size as usize), self.operation);
        match self.collective {
            Collective::Barrier => barrier::plan(plan, scene),
            Collective::Bcast => bcast::plan(plan, scene, root, vector.bytes),
            Collective::Gather => gather::plan(plan, scene, root, Some(block), blocks),
            Collective::Scatter => scatter::plan(plan, scene, root, blocks, Some(block)),
            Collective::Allgather => allgather::plan(plan, scene, Some(block), blocks),
            Collective::Allgatherv => {
                allgather::plan(plan, scene, Some(block), Blocks::Uneven(&vec![block; seat.size as usize]))
            }
            Collective::Alltoall => alltoall::plan(plan, scene, Some(blocks), blocks),
            Collective::Reduce => reduce::plan(plan, scene, root, vector, operation),
            Collective::Allreduce => allreduce::plan(plan, scene, vector, operation),
            Collective::ReduceScatter => {
                reduce_scatter::plan(plan, scene, vector, |rank| rank as usize * block, operation)
            }
        }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} by {}", self.collective.name(), self.algorithm.name())
    }
}
