//! Proves every algorithm's schedules right for 1 to 64 ranks, on symbolic data.

mod draw;
mod mutations;

use draw::Draw;
use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Tuning};
use weft_coll_sim::Call;
use weft_coll_sim::check::{self, Trees};

/// Runs `case` so many times at each size, each time with a seed of its own.
fn at_every_size(times: u64, case: impl Fn(&mut Draw)) {
    for ranks in 1..=64 {
        (0..times).for_each(|time| case(&mut Draw::new(ranks, time)));
    }
}

/// With boards and without, which must give the same trees.
fn prove(draw: &mut Draw, call: Call, tuning: Tuning) -> Vec<Trees> {
    let (mut job, story) = draw.job(tuning);
    let call = draw.vary(call, &job);
    let [with, without] = [true, false].map(|has_boards| {
        job.has_boards = has_boards;
        check::call(&job, &call)
            .unwrap_or_else(|fault| panic!("{fault}\n{call:?}\n{story}, boards: {has_boards}"))
    });
    assert!(with == without, "boards change the tree\n{call:?}\n{story}");
    with
}

fn prove_forced(times: u64, is_wanted: impl Fn(Algorithm) -> bool) {
    for &collective in Collective::ALL {
        for &algorithm in collective.algorithms().iter().filter(|&&algorithm| is_wanted(algorithm)) {
            at_every_size(times, |draw| {
                let tuning = draw.tuning().preferring([Row::always(collective, algorithm)]);
                draw.commutes = !algorithm.keeps_the_tree();
                prove(draw, Call::of(collective, 0), tuning);
            });
        }
    }
}

#[test]
fn every_hierarchy_is_right() {
    prove_forced(12, |algorithm| algorithm == Algorithm::Hierarchy);
}

#[test]
fn every_flat_algorithm_is_right() {
    prove_forced(3, |algorithm| algorithm != Algorithm::Hierarchy);
}

#[test]
fn ranks_that_select_for_themselves_agree() {
    for call in Call::all(0) {
        at_every_size(4, |draw| _ = prove(draw, call, Tuning::default()));
    }
}

#[test]
fn every_call_between_two_groups_is_right() {
    for call in Call::all(0).filter(|call| call.kind.works_between_groups()) {
        at_every_size(2, |draw| {
            draw.is_inter = true;
            let tuning = if draw.random.bool() { draw.tuning() } else { Tuning::default() };
            prove(draw, call, tuning);
        });
    }
}

#[test]
fn reproducible_reductions_have_one_tree_for_each_size() {
    for ranks in 1..=64 {
        let (mut first, mut seeds) = (None, 0..);
        for &collective in Collective::ALL.iter().filter(|collective| collective.reduces()) {
            for &algorithm in collective.algorithms() {
                for seed in seeds.by_ref().take(3) {
                    let mut draw = Draw::new(ranks, seed);
                    let mut tuning = draw.tuning().preferring([Row::always(collective, algorithm)]);
                    tuning.is_reproducible = true;
                    for (_, tree) in prove(&mut draw, Call::of(collective, 0), tuning).concat() {
                        let (known, by) = *first.get_or_insert((tree, (collective, algorithm)));
                        assert!(
                            tree == known,
                            "{ranks} ranks: {collective:?} by {algorithm:?} differs from {by:?}"
                        );
                    }
                }
            }
        }
        assert!(first.is_some());
    }
}
