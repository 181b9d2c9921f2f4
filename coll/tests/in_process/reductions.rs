//! The collectives that combine data, with an operation that accepts only rank order.

use weft_coll::algorithms::{allreduce, reduce, reduce_scatter, scan};
use weft_coll::{Elements, Region, Span};
use weft_datatype::{Buffer, Datatype, Predefined, Recipe, Width};

use crate::cluster::{Rank, WORD, check, run_to_end, word};
use crate::{placements, root_seen_by, rooted};

const WORDS: usize = 3;

fn combined(words: std::ops::Range<usize>, first: u32, last: u32) -> Vec<u64> {
    words.map(|position| word(position + 1, first, last)).collect()
}

fn total(rank: &Rank) -> Vec<u64> {
    combined(0..WORDS, 0, rank.seat.peer_count() - 1)
}

fn contribute(rank: &mut Rank, words: usize, in_place: bool) -> Span {
    let own = combined(0..words, rank.seat.rank, rank.seat.rank);
    (rank.inputs, rank.outputs) =
        if in_place { (vec![], vec![own]) } else { (vec![own], vec![vec![0; words]]) };
    if in_place { Span::output(words * WORD) } else { Span::input(words * WORD) }
}

#[test]
fn reduces() {
    for (sizes, root) in rooted() {
        let is_root = |rank: &Rank| root_seen_by(rank, root).is_at(rank.seat);
        let prepare = |rank: &mut Rank| {
            let (seat, seen) = (rank.seat, root_seen_by(rank, root));
            let input = contribute(rank, WORDS, is_root(rank) && !seat.is_inter() && root % 3 == 1);
            reduce::plan(rank.plan(), crate::cluster::scene(seat), seen, input, crate::cluster::JOIN);
        };
        check(&sizes, prepare, |rank| if is_root(rank) { total(rank) } else { vec![0; WORDS] });
    }
}

#[test]
fn allreduces() {
    for (sizes, in_place) in placements().chain([(vec![1000], false)]) {
        let prepare = |rank: &mut Rank| {
            let input = contribute(rank, WORDS, in_place);
            allreduce::plan(
                &mut rank.run.schedule,
                crate::cluster::scene(rank.seat),
                input,
                crate::cluster::JOIN,
            );
        };
        check(&sizes, prepare, total);
    }
}

#[test]
fn reduces_and_scatters() {
    const LENGTH: usize = 23;
    for (sizes, in_place) in placements() {
        let start = |rank: u32, size: u32| LENGTH * (rank * rank) as usize / (size * size) as usize;
        let prepare = |rank: &mut Rank| {
            let (seat, input) = (rank.seat, contribute(rank, LENGTH, in_place));
            reduce_scatter::plan(
                rank.plan(),
                crate::cluster::scene(seat),
                input,
                |rank| start(rank, seat.size) * WORD,
                crate::cluster::JOIN,
            );
        };
        for Rank { seat, outputs, result, .. } in run_to_end(&sizes, prepare) {
            let own = start(seat.rank, seat.size)..start(seat.rank + 1, seat.size);
            assert_eq!(result, Some(Ok(())));
            assert_eq!(outputs[0][..own.len()], combined(own, 0, seat.peer_count() - 1), "at {seat:?}");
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
    let prepare = |rank: &mut Rank| {
        let input = contribute(rank, WORDS, true);
        rank.outputs = vec![spread(rank.outputs.concat())];
        let origin = rank.outputs[0].as_mut_ptr().wrapping_add(2 * WORDS - 1).cast();
        // SAFETY: the elements are every other word of the output, from its last.
        let data = unsafe { Buffer::typed(origin, WORDS, &datatype) };
        rank.run.memory.outputs.push(Region { origin, data });
        (rank.run.memory.elements, rank.stride) = (Elements::of(&datatype), datatype.extent());
        allreduce::plan(
            &mut rank.run.schedule,
            crate::cluster::scene(rank.seat),
            input,
            crate::cluster::JOIN,
        );
    };
    check(&[7], prepare, |rank| spread(total(rank)));
}
