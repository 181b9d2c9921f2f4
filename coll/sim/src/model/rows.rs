//! The default table's rows between hosts: few rows, that choose nearly the best algorithm at each point of a grid.

use std::ops::RangeInclusive;

use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Question, Tuning};

use super::{job, time};
use crate::{Call, Spread};

/// How much slower than the best a chosen algorithm may be at a point.
pub const TOLERANCE: f64 = 1.3;

/// Each level of an axis has the value that is timed, and the greatest that it stands for.
const COUNTS: [(u64, u64); 7] = [(2, 2), (3, 3), (4, 7), (12, 23), (32, 63), (96, 191), (256, u64::MAX)];
const LAST: usize = COUNTS.len() - 1;

/// The last level of ranks stands for large machines, whose hosts are crowded. Those take too long to time, so
/// this level of hosts answers for the higher ones too.
const CROWDED: usize = 3;

const BYTES: [(u64, u64); 10] = [
    (16, 32),
    (64, 128),
    (256, 512),
    (1 << 10, 2 << 10),
    (4 << 10, 8 << 10),
    (16 << 10, 32 << 10),
    (64 << 10, 128 << 10),
    (256 << 10, 512 << 10),
    (1 << 20, 2 << 20),
    (4 << 20, u64::MAX),
];

/// Beyond this for all of a rank's blocks, the choice for the last size below it stands.
const MOST_BUFFER_BYTES: u64 = 8 << 20;

/// Levels of ranks, hosts and bytes.
type Levels = [usize; 3];

/// A row, by levels.
type Candidate<'a> = ([&'a RangeInclusive<usize>; 3], Algorithm);

#[derive(Clone)]
struct Point {
    levels: Levels,
    /// Each algorithm that `choose` would accept here, with its time over the best one's.
    ratios: Vec<(Algorithm, f64)>,
}

/// The time of each algorithm that suits, or infinity for one far behind. A table cannot see the order of ranks
/// on hosts, so this is the mean for ranks in blocks and dealt round.
pub fn times(question: Question, tuning: &Tuning) -> Vec<(Algorithm, f64)> {
    let Question { collective, ranks, hosts, mut bytes } = question;
    if collective == Collective::ReduceScatter {
        bytes = (bytes / ranks as usize).next_multiple_of(8);
    }
    let spreads = &[Spread::Blocks, Spread::Cyclic][..if hosts < ranks { 2 } else { 1 }];
    // The one that is likely to win goes first, so that the others can be cut short.
    let mut algorithms = collective.algorithms().to_vec();
    algorithms.retain(|&algorithm| algorithm != Algorithm::Hierarchy || hosts < ranks);
    // The last level of ranks has no end, and a ring cuts one vector into ever more rounds.
    let is_large = u64::from(ranks) > COUNTS[LAST - 1].1;
    algorithms.sort_by_key(|&algorithm| matches!(algorithm, Algorithm::Ring | Algorithm::Pairwise));
    let mut limit = f64::INFINITY;
    let timed = |algorithm: Algorithm| {
        if is_large && collective.reduces() && algorithm == Algorithm::Ring {
            return (algorithm, f64::INFINITY);
        }
        let forced = || tuning.clone().preferring([Row::always(collective, algorithm)]);
        let one = |&spread| time(&job(ranks, hosts, spread, forced()), &Call::of(collective, bytes), limit);
        let mean = spreads.iter().map(one).sum::<f64>() / spreads.len() as f64;
        if algorithm.keeps_the_tree() {
            limit = limit.min(2.5 * mean);
        }
        (algorithm, mean)
    };
    algorithms.into_iter().map(timed).collect()
}

/// For each level of bytes, and for a reduction also where it must keep the tree.
fn survey(collective: Collective, [ranks, hosts]: [usize; 2], tuning: &Tuning) -> Vec<Point> {
    let (mut points, mut timed, count) = (Vec::new(), Vec::new(), COUNTS[ranks].0);
    let is_vector = collective.reduces() || collective == Collective::Bcast;
    for (level, &(bytes, _)) in BYTES.iter().enumerate() {
        if level == 0
            || collective != Collective::Barrier && (is_vector || bytes * count <= MOST_BUFFER_BYTES)
        {
            let (ranks, hosts) = (count as u32, COUNTS[hosts].0 as u32);
            timed = times(Question { collective, ranks, hosts, bytes: bytes as usize }, tuning);
        }
        for needs_the_tree in [false, true].into_iter().filter(|&needs| !needs || collective.reduces()) {
            let mut ratios = timed.clone();
            ratios.retain(|(algorithm, _)| algorithm.keeps_the_tree() || !needs_the_tree);
            let best = ratios.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
            ratios.iter_mut().for_each(|(_, time)| *time /= best);
            points.push(Point { levels: [ranks, hosts, level], ratios });
        }
    }
    points
}

/// The widest first.
fn stretches(levels: usize) -> Vec<RangeInclusive<usize>> {
    (1..=levels).rev().flat_map(|width| (0..=levels - width).map(move |low| low..=low + width - 1)).collect()
}

fn values(axis: &[(u64, u64)], levels: &RangeInclusive<usize>, least: u64) -> RangeInclusive<u64> {
    levels.start().checked_sub(1).map_or(least, |below| axis[below].1 + 1)..=axis[*levels.end()].1
}

/// Again and again takes the row that settles most of the remaining points, and none of them badly.
fn cover(collective: Collective, all: Vec<Point>) -> Vec<Row> {
    let mut points = Vec::from_iter(&all);
    let (counts, sizes, mut rows) = (stretches(COUNTS.len()), stretches(BYTES.len()), Vec::new());
    let mut candidates = Vec::new();
    for (ranks, hosts) in counts.iter().flat_map(|ranks| counts.iter().map(move |hosts| (ranks, hosts))) {
        for bytes in &sizes {
            candidates.extend(collective.algorithms().iter().map(|&it| ([ranks, hosts, bytes], it)));
        }
    }
    let ratio = |point: &Point, &(region, algorithm): &Candidate| {
        let is_inside = region.iter().zip(&point.levels).all(|(range, level)| range.contains(level));
        Some(point.ratios.iter().find(|&&(it, _)| is_inside && it == algorithm)?.1)
    };
    while !points.is_empty() {
        let worth = |candidate: &&_| {
            let mut ratios = points.iter().filter_map(|point| ratio(point, candidate));
            // A point counts for less the further it is from its best.
            let sum = ratios.try_fold(0.0, |sum, ratio| (ratio <= TOLERANCE).then(|| sum + ratio.powi(-4)));
            sum.map(f64::to_bits)
        };
        let best = candidates.iter().rev().max_by_key(worth).expect("there are candidates");
        assert!(worth(&best) > Some(0), "two points of {collective:?} want different rows in one place");
        points.retain(|point| ratio(point, best).is_none());
        rows.push(*best);
    }
    // Later rows often make an earlier one needless.
    for nth in (0..rows.len()).rev() {
        let row = rows.remove(nth);
        let is_served =
            |point| rows.iter().find_map(|row| ratio(point, row)).is_some_and(|it| it <= TOLERANCE);
        if !all.iter().all(is_served) {
            rows.insert(nth, row);
        }
    }
    let in_full = |([ranks, hosts, bytes], algorithm): Candidate| {
        let (ranks, hosts, bytes) =
            (values(&COUNTS, ranks, 0), values(&COUNTS, hosts, 2), values(&BYTES, bytes, 0));
        Row { collective, ranks, hosts, bytes, algorithm }
    };
    rows.into_iter().map(in_full).collect()
}

/// Where each rank has a host of its own.
fn apart(collective: Collective, tuning: &Tuning) -> Vec<Point> {
    (0..=LAST).flat_map(|level| survey(collective, [level; 2], tuning)).collect()
}

fn everywhere(collective: Collective, tuning: &Tuning) -> Vec<Point> {
    let shared = (0..LAST).flat_map(|ranks| (0..ranks).map(move |hosts| [ranks, hosts]));
    let shared = shared.chain((0..CROWDED).map(|hosts| [LAST, hosts]));
    let mut points = apart(collective, tuning);
    points.extend(shared.flat_map(|levels| survey(collective, levels, tuning)));
    for point in survey(collective, [LAST, CROWDED], tuning) {
        // With the last level of hosts, only a hierarchy's row tells shared hosts from others.
        let takes_hierarchy =
            point.ratios.iter().any(|&(it, ratio)| it == Algorithm::Hierarchy && ratio <= TOLERANCE);
        let hosts = CROWDED..LAST + usize::from(takes_hierarchy);
        points.extend(hosts.map(|hosts| Point { levels: [LAST, hosts, point.levels[2]], ..point.clone() }));
    }
    points
}

fn rows_for(points: impl Fn(Collective) -> Vec<Point> + Copy + Send) -> Vec<Row> {
    std::thread::scope(|scope| {
        let start = |&collective| scope.spawn(move || cover(collective, points(collective)));
        let threads = Vec::from_iter(Collective::ALL.iter().map(start));
        threads.into_iter().flat_map(|thread| thread.join().expect("its panic is printed above")).collect()
    })
}

/// Leaders choose as ranks with a host each do, so those rows are made first.
pub fn between_hosts() -> Vec<Row> {
    let none = Tuning { rows: Vec::new(), is_reproducible: false };
    let for_leaders = none.clone().preferring(rows_for(|collective| apart(collective, &none)));
    rows_for(|collective| everywhere(collective, &for_leaders))
}
