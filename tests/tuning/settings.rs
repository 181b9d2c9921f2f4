//! Tables and forced algorithms: which wins, and what is refused.

use std::fs;

use tempfile::TempDir;
use weft_tests::{Run, mpiexec, source, tool};

use crate::{PATHS, Statistics};

fn tables() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("ring", "weft-tuning 1\nallreduce * * * ring\n"),
        ("untidy", "\u{feff}# The same.\r\nWeft-Tuning 1\r\n\r\nALLREDUCE\t*\t*\t0-\tRing"),
        ("doubling", "weft-tuning 1\nallreduce * * * doubling\n"),
        ("wrong", "weft-tuning 1\n\nallreduce * * * rign\n"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

/// Two ranks with one setting, and a third with another.
fn mixed(two: &str, third: &str) -> Run {
    mpiexec(2).args(["env", two]).arg(&*PATHS).args(["9", ":", "-n", "1", "env", third]).arg(&*PATHS).arg("9")
}

#[test]
fn a_forced_algorithm_comes_before_the_file_and_the_file_before_the_built_in_table() {
    // Of 4,000 bytes on four ranks, each rank sends 6,000 in a ring, and 8,000 by doubling.
    let tables = tables();
    for (settings, later, bytes) in [
        ("WEFT_TUNING=ring", &[][..], 6000),
        ("WEFT_TUNING=doubling", &[], 8000),
        ("WEFT_TUNING=doubling WEFT_ALGORITHM=allreduce:ring", &[], 6000),
        ("WEFT_TUNING=doubling WEFT_ALGORITHM=allreduce:ring WEFT_REPRODUCIBLE=1", &[], 8000),
        ("WEFT_TUNING=doubling", &["allreduce:ring", ""], 8000 + 6000 + 8000),
    ] {
        let job = mpiexec(4).arg(&*PATHS).arg("1").args(later).settings(settings).dir(&tables);
        assert_eq!(Statistics::of(job).each("shm.bytes"), [bytes; 4], "{settings}");
    }
}

#[test]
fn ranks_that_disagree_are_refused() {
    let tables = tables();
    for (two, third, expected) in [
        ("WEFT_TUNING=ring", "WEFT_TUNING=doubling", "and 2 disagree about WEFT_TUNING"),
        ("WEFT_TUNING=ring", "WEFT_TUNING=", "and rank 2 has none"),
        ("WEFT_ALGORITHM=", "WEFT_ALGORITHM=allreduce:ring", "and 2 disagree about WEFT_ALGORITHM"),
        ("WEFT_REPRODUCIBLE=1", "WEFT_REPRODUCIBLE=0", "and 2 disagree about WEFT_REPRODUCIBLE"),
    ] {
        mixed(two, third).dir(&tables).run().exits_with(1).says(expected);
    }
}

#[test]
fn ranks_that_disagree_across_hosts_are_refused() {
    let agent = format!("'{}'", source("tests/launcher/agent").display());
    let launcher = tool("mpiexec").env("WEFT_IFACE", "lo").args(["--launch-agent", &agent, "--host", "a,b"]);
    let script = r#"WEFT_REPRODUCIBLE=$WEFT_RANK exec "$0" 9"#;
    let outcome = launcher.args(["sh", "-c", script]).arg(&*PATHS).run();
    outcome.exits_with(1).says("ranks 0 and 1 disagree about WEFT_REPRODUCIBLE");
}

#[test]
fn the_same_rows_agree_under_any_name_and_spelling() {
    let tables = tables();
    mixed("WEFT_TUNING=ring", "WEFT_TUNING=untidy").dir(&tables).run().success();
}

#[test]
fn a_mistake_is_explained_once() {
    let tables = tables();
    for (settings, expected) in [
        (
            "WEFT_TUNING=wrong",
            "WEFT_TUNING=wrong: line 3: \"rign\" is no algorithm of allreduce; did you mean ring?",
        ),
        ("WEFT_TUNING=absent", "WEFT_TUNING=absent: cannot read it"),
        ("WEFT_ALGORITHM=ring", "WEFT_ALGORITHM=ring: \"ring\" needs a collective and an algorithm"),
        ("WEFT_REPRODUCIBLE=maybe", "WEFT_REPRODUCIBLE=\"maybe\" is not valid"),
        ("WEFT_STATISTICS=absent/file", "cannot append to WEFT_STATISTICS"),
    ] {
        mpiexec(3).arg(&*PATHS).settings(settings).dir(&tables).run().exits_with(16).says(expected);
    }
}

#[test]
fn info_shows_the_table_in_force() {
    let tables = tables();
    let info =
        tool("weft").args(["info", "--tuning"]).settings("WEFT_TUNING=untidy WEFT_ALGORITHM=bcast:knomial");
    let shown = weft_coll::tuning::parse(&info.dir(&tables).run().success().stdout).unwrap();
    let ours = weft_coll::tuning::parse("weft-tuning 1\nbcast * * * knomial\nallreduce * * * ring").unwrap();
    assert_eq!(shown, weft_coll::Tuning::default().preferring(ours).rows);
}
