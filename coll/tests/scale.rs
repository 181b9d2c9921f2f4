//! The symbolic checker at 1,000 and 4,096 ranks, on hosts of 2 x 64 cores. `make test-scale` runs it.

use std::time::Instant;

use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Operation, Question, Tuning};
use weft_coll_sim::{Call, Group, Job, Kind, Spread, check, model};

/// With boards, and also without if the call uses any.
fn prove(job: &mut Job, call: Call, how: &str) {
    let (start, ranks) = (Instant::now(), job.processes().end);
    let call = Call { root: ranks * 2 / 3, unequal: Some(ranks.into()), ..call };
    let mut trees = |has_boards| {
        job.has_boards = has_boards;
        let trees =
            check::call(job, &call).unwrap_or_else(|fault| panic!("{fault}\n{call:?}, {ranks} ranks, {how}"));
        (trees, call.plan(job, 0).wants_boards())
    };
    let (with, uses_boards) = trees(true);
    assert!(!uses_boards || trees(false).0 == with, "boards change the tree of {call:?}");
    let form = if call.is_listed { ", listed" } else { "" };
    println!("{ranks} ranks, {:?}{form}, {} bytes, {how}: {:.1?}", call.kind, call.bytes, start.elapsed());
}

/// Each rank ends up with a block from each. These go last, so that other faults show early.
fn is_slow(call: &Call) -> bool {
    matches!(call.kind, Kind::Allgather | Kind::Alltoall | Kind::BothGroups)
}

fn prove_selected(ranks: u32, spread: Spread, is_in_place: bool) {
    let group = |ranks: u32| Group::on_large_hosts(ranks, ranks.div_ceil(128), spread);
    let mut job = Job { first: group(ranks), second: None, has_boards: true, tuning: Tuning::default() };
    let long = [Kind::Bcast, Kind::Reduce, Kind::Allreduce].map(|kind| Call::new(kind, 200_008));
    let mut calls = Vec::from_iter(Call::all(24).chain(long));
    calls.sort_by_key(is_slow);
    for call in calls {
        prove(&mut job, Call { is_in_place, ..call }, "default table");
    }
    job = Job {
        first: group(ranks - 300),
        second: Some(group(300)),
        has_boards: true,
        tuning: Tuning::default(),
    };
    for call in Call::all(24).filter(|call| call.kind.works_between_groups()) {
        prove(&mut job, call, "two groups");
    }
}

fn prove_forced(ranks: u32, spread: Spread, is_in_place: bool) {
    let mut job = model::job(ranks, ranks.div_ceil(128), spread, Tuning::default());
    let mut cases = Vec::new();
    for &collective in Collective::ALL {
        // The default's choice for short blocks is proven already.
        let question = Question { collective, ranks, hosts: job.first.hosts.count(), bytes: 24 };
        let is_vector = matches!(collective, Collective::Bcast | Collective::Reduce | Collective::Allreduce);
        let proven = (!is_vector).then(|| job.tuning.choose(question, true));
        for &algorithm in collective.algorithms().iter().filter(|&&algorithm| Some(algorithm) != proven) {
            let operation =
                Operation { element_bytes: 8, commutes: !algorithm.keeps_the_tree(), is_plain: false };
            let call = Call::of(collective, if is_vector { 100_008 } else { 24 });
            cases.push((Row::always(collective, algorithm), Call { is_in_place, operation, ..call }));
        }
    }
    cases.sort_by_key(|(row, call)| is_slow(call) || row.algorithm == Algorithm::Ring);
    for (row, call) in cases {
        job.tuning = Tuning::default().preferring([row.clone()]);
        prove(&mut job, call, row.algorithm.name());
    }
}

#[test]
fn every_call_is_right_for_1000_ranks() {
    prove_selected(1000, Spread::Shuffled(1), true);
}

#[test]
fn every_algorithm_is_right_for_1000_ranks() {
    prove_forced(1000, Spread::Shuffled(1), true);
}

#[test]
fn every_call_is_right_for_4096_ranks() {
    prove_selected(4096, Spread::Blocks, false);
}

#[test]
fn every_algorithm_is_right_for_4096_ranks() {
    prove_forced(4096, Spread::Blocks, false);
}
