//! The symbolic checker at 1,000 and 4,096 ranks, on hosts of 2 x 64 cores. `make test-scale` runs it.

use std::time::Instant;

use weft_coll::tuning::Row;
use weft_coll::{Algorithm, Collective, Operation, Tuning};
use weft_coll_sim::{Call, Group, Job, Kind, Spread, check};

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

fn prove_all(ranks: u32, spread: Spread, is_in_place: bool) {
    let group = |ranks: u32| Group::on_large_hosts(ranks, ranks.div_ceil(128), spread);
    let mut job = Job { first: group(ranks), second: None, has_boards: true, tuning: Tuning::default() };
    for call in Call::all(24) {
        prove(&mut job, Call { is_in_place, ..call }, "default table");
    }
    for call in [Kind::Bcast, Kind::Reduce, Kind::Allreduce].map(|kind| Call::new(kind, 600_008)) {
        prove(&mut job, Call { is_in_place, ..call }, "default table");
    }
    for &collective in Collective::ALL {
        for &algorithm in collective.algorithms() {
            job.tuning = Tuning::default().preferring([Row::always(collective, algorithm)]);
            let is_vector =
                matches!(collective, Collective::Bcast | Collective::Reduce | Collective::Allreduce);
            let bytes = if is_vector && algorithm != Algorithm::Hierarchy { 100_008 } else { 24 };
            let operation =
                Operation { element_bytes: 8, commutes: !algorithm.keeps_the_tree(), is_plain: false };
            prove(&mut job, Call { is_in_place, operation, ..Call::of(collective, bytes) }, algorithm.name());
        }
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

#[test]
fn every_schedule_is_right_for_1000_ranks() {
    prove_all(1000, Spread::Shuffled(1), true);
}

#[test]
fn every_schedule_is_right_for_4096_ranks() {
    prove_all(4096, Spread::Blocks, false);
}
