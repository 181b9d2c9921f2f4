//! Seeded choices of placements, tables and arguments.

use fastrand::Rng;
use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Operation, POST_BYTES, Place, Tuning};
use weft_coll_sim::{Call, Group, Job, Kind, Spread};

pub struct Draw {
    pub random: Rng,
    ranks: u32,
    pub is_inter: bool,
    /// Whether the operation must commute; otherwise it may.
    pub commutes: bool,
}

impl Draw {
    pub fn new(ranks: u32, seed: u64) -> Draw {
        Draw {
            random: Rng::with_seed(seed << 32 | u64::from(ranks)),
            ranks,
            is_inter: false,
            commutes: false,
        }
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Any flat algorithm for each collective, which is what a hierarchy's leaders then use.
    pub fn tuning(&mut self) -> Tuning {
        let mut row = |&collective: &Collective| {
            let flat = collective.algorithms().iter().copied().filter(|&it| it != Algorithm::Hierarchy);
            Row::always(collective, self.one_of(&Vec::from_iter(flat)))
        };
        Tuning::default().preferring(Collective::ALL.iter().map(&mut row))
    }

    fn group(&mut self, ranks: u32) -> (Group, String) {
        let (any, seed) = (self.random.u32(1..=ranks), self.random.u64(..1000));
        let hosts = self.one_of(&[1, 1, 2, 3, 5, any, any, ranks]);
        let spread =
            self.one_of(&[Spread::Blocks, Spread::Cyclic, Spread::Shuffled(seed), Spread::Unequal(seed)]);
        let (cores, caches) = (self.one_of(&[1, 2, 3, 8, 64]), self.one_of(&[1, 2, 5, 64]));
        let place = |member: u32| {
            let cache = (member / cores % caches) as u16;
            Place { numa_node: cache % 3, cache }
        };
        let story =
            format!("{ranks} ranks, {spread:?} on {hosts} hosts with {caches} caches of {cores} cores");
        (Group::new(ranks, hosts, spread, place), story)
    }

    /// With words that describe it.
    pub fn job(&mut self, tuning: Tuning) -> (Job, String) {
        let (first, mut story) = self.group(self.ranks);
        let second = self.is_inter.then(|| {
            let any = self.random.u32(1..=64);
            let ranks = self.one_of(&[1, self.ranks, any, any]);
            let (group, more) = self.group(ranks);
            story += &format!(", and {more}");
            group
        });
        let forced = tuning.rows.iter().take(tuning.rows.len() - Tuning::default().rows.len());
        story += &format!(", {:?}", Vec::from_iter(forced.map(|row| (row.collective, row.algorithm))));
        (Job { first, second, has_boards: true, tuning }, story)
    }

    pub fn vary(&mut self, call: Call, job: &Job) -> Call {
        let kind = match call.kind {
            Kind::NeighbourAllgather(_) => Kind::NeighbourAllgather(self.random.u64(..)),
            Kind::NeighbourAlltoall(_) => Kind::NeighbourAlltoall(self.random.u64(..)),
            other => other,
        };
        let sizes: &[usize] = if kind.reduces() { &[1, 8, 8, 8, 12, 24, 5000, POST_BYTES + 8] } else { &[1] };
        let element_bytes = self.one_of(sizes);
        let commutes = self.commutes || self.random.bool();
        let operation = Operation { element_bytes, commutes, is_plain: commutes && self.random.bool() };

        // Lengths lie about the powers of two, as thresholds do, and reach many posts.
        let has_blocks = matches!(kind, Kind::Alltoall | Kind::Allgather | Kind::ReduceScatter);
        let longest = if has_blocks && self.ranks > 8 { 17 } else { 21 };
        let power = 1usize << self.random.u32(..=longest);
        let any = self.random.usize(..=2 * power);
        let bytes =
            self.one_of(&[0, power - 1, power, power + 1, POST_BYTES, POST_BYTES + 1, any, any, any, any]);
        Call {
            bytes: bytes.next_multiple_of(element_bytes),
            is_listed: call.is_listed || kind == Kind::ReduceScatter && self.random.bool(),
            unequal: (self.random.u8(..4) > 0).then(|| self.random.u64(..)),
            root: self.random.u32(job.processes()),
            is_in_place: self.random.bool(),
            operation,
            kind,
        }
    }
}
