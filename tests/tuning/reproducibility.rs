//! The bits of floating-point sums, over placements, transports, lengths and tables.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use weft_tests::{Run, compile, mpiexec, source};

use crate::forcings;

static BITS: LazyLock<PathBuf> = LazyLock::new(|| compile(&source("tests/tuning/bits.c")));

const RANKS: u32 = 6;

fn configurations() -> impl Iterator<Item = Run> {
    let job = || mpiexec(RANKS).arg(&*BITS);
    let placements = ["", "WEFT_VIRTUAL_HOSTS=2", "WEFT_VIRTUAL_HOSTS=4", "WEFT_TRANSPORT=ofi:tcp"];
    let placed = placements.into_iter().map(move |settings| job().settings(settings));
    let made_up = job().env("HWLOC_SYNTHETIC", "package:2 [numa] l3:3 core:1 pu:1");
    let tabled = job().env("WEFT_TUNING", source("coll/src/tuning/version-1.tuning"));
    placed.chain([made_up, tabled]).chain(forcings().map(move |forced| job().env("WEFT_ALGORITHM", forced)))
}

fn lines(job: Run) -> BTreeSet<String> {
    let lines = BTreeSet::from_iter(job.run().success().stdout.lines().map(str::to_owned));
    assert_eq!(lines.len() as u32, 3 * (3 * RANKS + 1));
    lines
}

#[test]
fn with_the_setting_every_sum_of_the_same_numbers_is_the_same() {
    let all = BTreeSet::from_iter(configurations().flat_map(|job| lines(job.env("WEFT_REPRODUCIBLE", "1"))));
    let sums = BTreeSet::from_iter(all.iter().map(|line| line.split(' ').next()));
    assert!(sums.len() == 1 && all.iter().all(|line| line.contains(" even ")), "{all:#?}");
}

#[test]
fn without_it_sums_differ_between_configurations_but_not_between_runs() {
    let results = Vec::from_iter(configurations().map(lines));
    assert!(results.iter().any(|result| *result != results[0]), "the order of these sums does not matter");
    for (again, result) in configurations().zip(results).take(2) {
        assert_eq!(lines(again), result);
    }
}
