//! Builds and runs every C program in this directory. One passes if it exits with 0 and prints a line `ok`.
//! Each run starts in an empty directory of its own.
//!
//! Comments in a program say how to run it:
//!
//! | comment | meaning |
//! |---|---|
//! | `ranks: 2 5` | one run for each count |
//! | `env: NAME=value ...` | for each count, one more run with these variables; may be repeated |
//! | `only: shm` | it tests a promise of shared memory, and so is not run again over each network |
//! | `seconds: 120` | a time limit other than the usual |

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use weft_tests::{compile, mpiexec, source};

const NETWORKS: [&str; 3] = ["WEFT_TRANSPORT=ofi:tcp", "WEFT_TRANSPORT=ofi:shm", "WEFT_VIRTUAL_HOSTS=2"];

fn main() {
    let entries = fs::read_dir(source("tests/c")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|file| file.extension().is_some_and(|ending| ending == "c")).collect();
    files.sort();
    libtest_mimic::run(&Arguments::from_args(), files.iter().flat_map(|file| trials(file)).collect()).exit();
}

/// The values of the comment lines that begin with `key`.
fn directives<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let comments = text.lines().map(str::trim).filter(|line| line.starts_with(['/', '*']));
    comments.filter_map(move |line| {
        let value = line.trim_start_matches(['/', '*', ' ']).strip_prefix(key)?;
        Some(value.trim_end_matches("*/").trim())
    })
}

fn trials(file: &Path) -> Vec<Trial> {
    let name = file.file_stem().unwrap().display();
    let text = fs::read_to_string(file).unwrap();
    let numbers = |key| -> Vec<u32> {
        let words = directives(&text, key).flat_map(str::split_whitespace);
        words
            .map(|word| word.parse().unwrap_or_else(|_| panic!("{name}.c: {key} {word} is no number")))
            .collect()
    };
    let (counts, seconds) = (numbers("ranks:"), numbers("seconds:").pop());
    assert!(!counts.is_empty(), "{name}.c needs a comment line such as `// ranks: 2`");

    let program = Arc::new(OnceLock::<PathBuf>::new());
    let plain = [""].into_iter().chain(directives(&text, "env:"));
    let mut runs: Vec<_> =
        plain.flat_map(|settings| counts.iter().map(move |&ranks| (settings, ranks))).collect();
    // The fewest ranks that put shared memory beside the network, or else the most.
    let mixed = counts.iter().copied().filter(|&ranks| ranks > 2).min().or(counts.iter().copied().max());
    if let Some(ranks @ 2..) = mixed.filter(|_| directives(&text, "only:").next() != Some("shm")) {
        runs.extend(NETWORKS.map(|settings| (settings, ranks)));
    }
    let trial = |(settings, ranks): (&str, u32)| {
        // `make test` leaves the runs with this word to `make test-networks`.
        let again = if NETWORKS.contains(&settings) { "again " } else { "" };
        let title = format!("{name} -n {ranks} {again}{settings}");
        let (file, program, settings) = (file.to_owned(), program.clone(), settings.to_owned());
        Trial::test(title.trim_end(), move || {
            run(program.get_or_init(|| compile(&file)), ranks, &settings, seconds);
            Ok(())
        })
    };
    runs.into_iter().map(trial).collect()
}

fn run(program: &Path, ranks: u32, settings: &str, seconds: Option<u32>) {
    let directory = tempfile::tempdir().unwrap();
    let mut job = mpiexec(ranks).arg(program).dir(&directory);
    for setting in settings.split_whitespace() {
        let (name, value) = setting.split_once('=').expect("`env:` takes NAME=value");
        job = job.env(name, value);
    }
    if let Some(seconds) = seconds {
        job = job.limit(Duration::from_secs(seconds.into()));
    }
    let outcome = job.run().success();
    assert!(outcome.stdout.lines().any(|line| line == "ok"), "no line says ok: {outcome}");
}
