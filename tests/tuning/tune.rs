//! `weft tune`: what it writes and what it refuses, never what wins.

use std::fs;

use weft_tests::{mpiexec, prefix, tool};

use crate::COLLECTIVES;

#[test]
fn it_writes_a_table_that_jobs_load() {
    let directory = tempfile::tempdir().unwrap();
    let tune = tool("weft").args(["tune", "-n", "3", "--seconds", "1"]).env("WEFT_VIRTUAL_HOSTS", "2");
    let outcome = tune.dir(&directory).run().success();
    assert!(outcome.stderr.contains(" 8 bytes, 3 ranks on 2 hosts\n"), "{outcome}");
    let table = directory.path().canonicalize().unwrap().join("weft.tuning");
    assert!(outcome.stdout.contains(&format!("WEFT_TUNING={}", table.display())), "{outcome}");
    assert!(fs::read_to_string(&table).unwrap().contains("\n# 3 ranks on 2 hosts\n"));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    mpiexec(3).arg(&*COLLECTIVES).env("WEFT_VIRTUAL_HOSTS", "2").env("WEFT_TUNING", table).run().success();
}

#[test]
fn it_refuses_before_it_measures() {
    let directory = tempfile::tempdir().unwrap();
    for (ranks, options, expected) in [
        (2, "-o absent/table", "cannot write"),
        (2, "-o .", "is not a plain file"),
        (2, "-n 3", "-n differs from the job's size"),
        (1, "-o table", "start 2 or more"),
    ] {
        let tune = mpiexec(ranks).arg(prefix().join("bin/weft")).arg("tune").args(options.split(' '));
        let outcome = tune.dir(&directory).run().exits_with(1);
        assert!(outcome.stderr.matches(expected).count() == 1 && !outcome.stderr.contains('%'), "{outcome}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}
