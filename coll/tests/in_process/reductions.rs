//! The collectives that combine data, with an operation that accepts only rank order where that is promised.

use weft_coll::algorithms::{allreduce, reduce, reduce_scatter, scan};
use weft_coll::{Collective, Elements, Region, Seat, Span};
use weft_datatype::{Buffer, Datatype, Predefined, Recipe, Width};

use crate::cluster::{Rank, WORD, check, run_to_end, word};
use crate::way::Way;
use crate::{pairs, placements, root_seen_by, rooted};

const WORDS: usize = 3;

/// None, fewer than most groups have ranks, and more.
const LENGTHS: [usize; 3] = [0, WORDS, 43];

fn combined(words: std::ops::Range<usize>, first: u32, last: u32) -> Vec<u64> {
    words.map(|position| word(position + 1, first, last)).collect()
}

fn total(way: &Way, words: std::ops::Range<usize>, seat: Seat) -> Vec<u64> {
    let sum =
        |position| (0..seat.peer_count()).map(|rank| word(position + 1, rank, rank)).reduce(way.combine);
    words.filter_map(sum).collect()
}

fn contribute(rank: &mut Rank, words: usize, in_place: bool) -> Span {
    let own = combined(0..words, rank.seat.rank, rank.seat.rank);
    (rank.inputs, rank.outputs) =
        if in_place { (vec![], vec![own]) } else { (vec![own], vec![vec![0; words]]) };
    if in_place { Span::output(words * WORD) } else { Span::input(words * WORD) }
}

#[test]
fn reduces() {
    for (way, &words) in pairs(Way::all(Collective::Reduce), &LENGTHS) {
        for (sizes, root) in rooted() {
            let is_root = |rank: &Rank| root_seen_by(rank, root).is_at(rank.seat);
            let prepare = |rank: &mut Rank| {
                let (seat, seen) = (rank.seat, root_seen_by(rank, root));
                let in_place =
                    is_root(rank) && !seat.is_inter() && !(root as usize + words).is_multiple_of(3);
                let input = contribute(rank, words, in_place);
                reduce::plan(rank.plan(), way.scene(seat), seen, input, way.operation);
            };
            check(&sizes, prepare, |rank| {
                if is_root(rank) { total(&way, 0..words, rank.seat) } else { vec![0; words] }
            });
        }
    }
}

#[test]
fn allreduces() {
    for (way, &words) in pairs(Way::all(Collective::Allreduce), &LENGTHS) {
        let many = (way.algorithm.keeps_the_tree() && words == WORDS).then(|| (vec![1000], false));
        for (sizes, in_place) in placements().chain(many) {
            let prepare = |rank: &mut Rank| {
                let (seat, input) = (rank.seat, contribute(rank, words, in_place));
                rank.combine = way.combine;
                allreduce::plan(rank.plan(), way.scene(seat), input, way.operation);
            };
            check(&sizes, prepare, |rank| total(&way, 0..words, rank.seat));
        }
    }
}

#[test]
fn reduces_and_scatters() {
    // Blocks that are about equal, and blocks that grow with the rank.
    let shapes = [(0, 1), (WORDS, 1), (60, 1), (23, 2)];
    for (way, &(words, power)) in pairs(Way::all(Collective::ReduceScatter), &shapes) {
        for (sizes, in_place) in placements() {
            let start = |rank: u32, size: u32| words * rank.pow(power) as usize / size.pow(power) as usize;
            let prepare = |rank: &mut Rank| {
                let (seat, input) = (rank.seat, contribute(rank, words, in_place));
                let offset = |rank| start(rank, seat.size) * WORD;
                rank.combine = way.combine;
                reduce_scatter::plan(rank.plan(), way.scene(seat), input, offset, way.operation);
            };
            for Rank { seat, outputs, result, .. } in run_to_end(&sizes, prepare) {
                let own = start(seat.rank, seat.size)..start(seat.rank + 1, seat.size);
                assert_eq!(result, Some(Ok(())));
                assert_eq!(outputs[0][..own.len()], total(&way, own, seat), "at {seat:?}");
            }
        }
    }
}

/// Neither associates nor commutes, so a result tells which tree made it.
fn fingerprint(left: u64, right: u64) -> u64 {
    (left.rotate_left(23) ^ right.wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

#[test]
fn all_that_keep_the_tree_keep_the_same() {
    let reductions = [Collective::Reduce, Collective::Allreduce, Collective::ReduceScatter];
    let ways = Vec::from_iter(
        reductions.into_iter().flat_map(Way::all).filter(|way| way.algorithm.keeps_the_tree()),
    );
    for size in (1..=20).chain([27, 47]) {
        let mut results = std::collections::BTreeSet::<u64>::new();
        for (root, way) in
            pairs(0..size, &ways).filter(|(root, way)| *root == 0 || way.collective == Collective::Reduce)
        {
            let words = (1 + root as usize % 2) * size as usize;
            let ranks = run_to_end(&[size], |rank| {
                (rank.inputs, rank.outputs) =
                    (vec![vec![u64::from(rank.seat.rank) + 1; words]], vec![vec![0; words]]);
                rank.combine = fingerprint;
                way.plan(&mut rank.run.schedule, rank.seat, root, words / size as usize * WORD);
            });
            for rank in ranks {
                let due = match way.collective {
                    Collective::Reduce if rank.seat.rank != root => 0,
                    Collective::ReduceScatter => 1,
                    _ => words,
                };
                results.extend(&rank.outputs[0][..due]);
            }
            assert_eq!(results.len(), 1_usize, "{way} has another tree for {size} ranks and root {root}");
        }
    }
}

#[test]
fn scans() {
    for (sizes, in_place) in placements().filter(|(sizes, _)| sizes.len() == 1) {
        let planned_by = |algorithm: fn(&mut weft_coll::Schedule, _, _)| {
            move |rank: &mut Rank| {
                let input = contribute(rank, WORDS, in_place);
                algorithm(&mut rank.run.schedule, rank.seat, input);
            }
        };
        check(&sizes, planned_by(scan::inclusive), |rank| combined(0..WORDS, 0, rank.seat.rank));
        check(&sizes, planned_by(scan::exclusive), |rank| match rank.seat.rank {
            0 if !in_place => vec![0; WORDS],
            rank => combined(0..WORDS, 0, rank.saturating_sub(1)),
        });
    }
}

#[test]
fn scratch_follows_a_datatype_that_runs_backwards_with_gaps() {
    let recipe =
        Recipe::Resized { lb: 0, extent: -2 * WORD as i64, old: Predefined::Uint64.datatype().clone() };
    let datatype = Datatype::new(recipe, Width::Int).unwrap();
    let spread = |words: Vec<u64>| words.into_iter().rev().flat_map(|word| [99, word]).collect::<Vec<_>>();
    for way in Way::all(Collective::Allreduce) {
        let prepare = |rank: &mut Rank| {
            let (seat, input) = (rank.seat, contribute(rank, WORDS, true));
            rank.outputs = vec![spread(rank.outputs.concat())];
            let origin = rank.outputs[0].as_mut_ptr().wrapping_add(2 * WORDS - 1).cast();
            // SAFETY: the elements are every other word of the output, from its last.
            let data = unsafe { Buffer::typed(origin, WORDS, &datatype) };
            rank.run.memory.outputs.push(Region { origin, data });
            (rank.run.memory.elements, rank.stride) = (Elements::of(&datatype), datatype.extent());
            rank.combine = way.combine;
            allreduce::plan(rank.plan(), way.scene(seat), input, way.operation);
        };
        for size in [2, 7] {
            check(&[size], prepare, |rank| spread(total(&way, 0..WORDS, rank.seat)));
        }
    }
}
