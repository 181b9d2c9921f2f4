//! One collective call, and the arguments that each process gives it.

use weft_coll::algorithms::neighbours::{self, Neighbours};
use weft_coll::algorithms::{
    allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter, scan, scatter,
};
use weft_coll::{Blocks, Collective, Operation, Root, Scene, Schedule, Span};

use crate::Job;
use crate::topology::Edges;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    /// These two have the seed of a neighbourhood.
    NeighbourAllgather(u64),
    NeighbourAlltoall(u64),
    /// The library's own [`barrier::announce`].
    Announce,
    /// The library's own [`allgather::both_groups`].
    BothGroups,
}

impl Kind {
    pub fn works_between_groups(self) -> bool {
        !matches!(self, Kind::Scan | Kind::Exscan | Kind::NeighbourAllgather(_) | Kind::NeighbourAlltoall(_))
    }

    pub fn reduces(self) -> bool {
        matches!(self, Kind::Reduce | Kind::Allreduce | Kind::ReduceScatter | Kind::Scan | Kind::Exscan)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub kind: Kind,
    /// Of a vector, or of the longest block. A whole number of elements.
    pub bytes: usize,
    /// The form of the call that lists its blocks' sizes.
    pub is_listed: bool,
    /// Makes sizes differ wherever the call lets them, and some of them zero.
    pub unequal: Option<u64>,
    /// A process.
    pub root: u32,
    pub is_in_place: bool,
    pub operation: Operation,
}

/// Scatters the bits of a number.
pub(crate) fn mix(number: u64) -> u64 {
    fastrand::Rng::with_seed(number).u64(..)
}

impl Call {
    /// Each form of each call.
    pub fn all(bytes: usize) -> impl Iterator<Item = Call> {
        use Kind::*;
        let around = [0, 1].into_iter().flat_map(|seed| [NeighbourAllgather(seed), NeighbourAlltoall(seed)]);
        let listed = [Gather, Scatter, Allgather, Alltoall, ReduceScatter].into_iter().chain(around);
        let others = [Barrier, Bcast, Reduce, Allreduce, Scan, Exscan, Announce, BothGroups];
        let even = listed.clone().chain(others).map(move |kind| Call::new(kind, bytes));
        even.chain(listed.map(move |kind| Call { is_listed: true, ..Call::new(kind, bytes) }))
    }

    /// On doubles, with equal blocks and root 0.
    pub fn new(kind: Kind, bytes: usize) -> Call {
        let operation = Operation { element_bytes: 8, commutes: true, is_plain: true };
        Call { kind, bytes, is_listed: false, unequal: None, root: 0, is_in_place: false, operation }
    }

    pub fn of(collective: Collective, bytes: usize) -> Call {
        let kind = match collective {
            Collective::Barrier => Kind::Barrier,
            Collective::Bcast => Kind::Bcast,
            Collective::Gather => Kind::Gather,
            Collective::Scatter => Kind::Scatter,
            Collective::Allgather | Collective::Allgatherv => Kind::Allgather,
            Collective::Alltoall => Kind::Alltoall,
            Collective::Reduce => Kind::Reduce,
            Collective::Allreduce => Kind::Allreduce,
            Collective::ReduceScatter => Kind::ReduceScatter,
        };
        Call { is_listed: collective == Collective::Allgatherv, ..Call::new(kind, bytes) }
    }

    /// The size of the block that goes from one process to another.
    pub(crate) fn block(&self, job: &Job, from: u32, to: u32) -> usize {
        let Some(seed) = self.unequal else { return self.bytes };
        let (from, to) = match self.kind {
            _ if !self.is_listed && job.second.is_none() => return self.bytes,
            _ if !self.is_listed => (job.locals(from).start, 0),
            Kind::Allgather | Kind::NeighbourAllgather(_) => (from, 0),
            Kind::Alltoall if self.is_in_place => (from.min(to), from.max(to)),
            _ => (from, to),
        };
        let (draw, element) =
            (mix(seed ^ u64::from(from) << 32 ^ u64::from(to)), self.operation.element_bytes);
        if draw.is_multiple_of(4) { 0 } else { (draw >> 2) as usize % (self.bytes / element + 1) * element }
    }

    /// Where the blocks of a reduce-scatter start in this process's group, and their end, which both groups share.
    pub(crate) fn starts(&self, job: &Job, process: u32) -> Vec<usize> {
        let (group, element) = (job.locals(process), self.operation.element_bytes);
        let whole = match &job.second {
            None => self.bytes * group.len(),
            Some(_) => self.bytes.next_multiple_of(group.len() * job.peers(process).len() * element),
        };
        let mut starts = Vec::from_iter((0..=group.len()).map(|rank| rank * (whole / group.len())));
        if let Some(seed) = self.unequal.filter(|_| self.is_listed) {
            let mut random = fastrand::Rng::with_seed(seed ^ u64::from(group.start));
            for rank in 1..group.len() {
                starts[rank] = if random.u8(..4) == 0 {
                    starts[rank - 1]
                } else {
                    random.usize(..=whole / element) * element
                };
            }
            starts.sort();
        }
        starts
    }

    pub(crate) fn root_for(&self, job: &Job, process: u32) -> Root {
        match job.second {
            None => Root::Local(self.root),
            Some(_) if process == self.root => Root::Here,
            Some(_) if job.locals(process).contains(&self.root) => Root::Beside,
            Some(_) => Root::Remote(job.rank(self.root)),
        }
    }

    /// Whether this process gives `MPI_IN_PLACE`.
    pub(crate) fn is_in_place_at(&self, job: &Job, process: u32) -> bool {
        let is_rooted = matches!(self.kind, Kind::Gather | Kind::Scatter | Kind::Reduce);
        self.is_in_place && job.second.is_none() && (!is_rooted || process == self.root)
    }

    /// The sizes of the blocks that this process gives to each peer, and of those that it gets.
    pub(crate) fn traffic(&self, job: &Job, process: u32) -> [Vec<usize>; 2] {
        let given = job.peers(process).map(|peer| self.block(job, process, peer));
        [given.collect(), job.peers(process).map(|peer| self.block(job, peer, process)).collect()]
    }

    /// As [`Call::traffic`], for each edge.
    pub(crate) fn edge_traffic(&self, job: &Job, process: u32, edges: &Edges) -> [Vec<usize>; 2] {
        let given = (0..edges.destinations.len() as u32).map(|block| self.block(job, process, block));
        let got = edges
            .sources
            .iter()
            .map(|it| it.map_or(self.bytes, |(from, block)| self.block(job, from, block)));
        [given.collect(), got.collect()]
    }

    fn blocks<'a>(&self, sizes: &'a [usize]) -> Blocks<'a> {
        if self.is_listed {
            Blocks::Uneven(sizes)
        } else {
            Blocks::Even(sizes.first().map_or(self.bytes, |&size| size))
        }
    }

    /// Plans as the engine does. What is not significant at this process is garbage.
    pub fn plan(&self, job: &Job, process: u32) -> Schedule {
        let mut schedule = Schedule::default();
        let (plan, scene, root) = (&mut schedule, job.scene(process), self.root_for(job, process));
        let (is_apart, operation) = (!self.is_in_place_at(job, process), self.operation);
        let input = if is_apart { Span::input } else { Span::output };
        match self.kind {
            Kind::Barrier => barrier::plan(plan, scene),
            Kind::Bcast => bcast::plan(plan, scene, root, self.bytes),
            Kind::Gather | Kind::Scatter => {
                let gathers = self.kind == Kind::Gather;
                let (from, to) = if gathers { (process, self.root) } else { (self.root, process) };
                let own = (is_apart && root.serves_us()).then(|| self.block(job, from, to));
                let sizes = match process == self.root {
                    true => self.traffic(job, process)[usize::from(gathers)].clone(),
                    false => vec![mix(process.into()) as usize >> (40 + process % 24)],
                };
                match gathers {
                    true => gather::plan(plan, scene, root, own, self.blocks(&sizes)),
                    false => scatter::plan(plan, scene, root, self.blocks(&sizes), own),
                }
            }
            Kind::Allgather => {
                let [given, got] = self.traffic(job, process);
                allgather::plan(plan, scene, is_apart.then_some(given[0]), self.blocks(&got));
            }
            Kind::Alltoall => {
                let [given, got] = self.traffic(job, process);
                alltoall::plan(plan, scene, is_apart.then(|| self.blocks(&given)), self.blocks(&got));
            }
            Kind::Reduce => reduce::plan(plan, scene, root, input(self.bytes), operation),
            Kind::Allreduce => allreduce::plan(plan, scene, input(self.bytes), operation),
            Kind::ReduceScatter => {
                let starts = self.starts(job, process);
                let offset = |rank: u32| starts[rank as usize];
                reduce_scatter::plan(plan, scene, input(offset(scene.seat.size)), offset, operation);
            }
            Kind::Scan => scan::inclusive(plan, scene.seat, input(self.bytes)),
            Kind::Exscan => scan::exclusive(plan, scene.seat, input(self.bytes)),
            Kind::NeighbourAllgather(seed) | Kind::NeighbourAlltoall(seed) => {
                let edges = Edges::new(seed, scene.seat.size, process);
                let [given, got] = self.edge_traffic(job, process, &edges);
                let sources = Vec::from_iter(edges.sources.iter().map(|source| source.map(|(from, _)| from)));
                let around = Neighbours {
                    sources: &sources,
                    destinations: &edges.destinations,
                    is_grid: edges.is_grid,
                };
                if self.kind == Kind::NeighbourAlltoall(seed) {
                    neighbours::alltoall(plan, process, around, self.blocks(&given), self.blocks(&got));
                } else {
                    neighbours::allgather(
                        plan,
                        process,
                        around,
                        self.block(job, process, 0),
                        self.blocks(&got),
                    );
                }
            }
            Kind::Announce => barrier::announce(plan, Scene { placement: None, ..scene }, self.bytes),
            Kind::BothGroups => allgather::both_groups(plan, Scene { placement: None, ..scene }, self.bytes),
        }
        schedule
    }
}
