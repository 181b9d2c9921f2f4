//! `weft tune`: times every algorithm, and writes a table of those that beat the built-in choice.

mod contest;
mod shapes;
mod table;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread::available_parallelism;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use weft_coll::Tuning;
use weft_coll::tuning::Wishes;

use self::contest::Contest;
use self::table::{Destination, Finding};
use crate::bench::mpi::{Loaded, Mpi, ROOT};
use crate::bench::{check_job, is_launched, launch_ranks};
use crate::prefix::Prefix;

/// Each stands for those from half of it to twice it.
const SIZES: [usize; 10] = [8, 32, 128, 512, 2 << 10, 8 << 10, 32 << 10, 128 << 10, 512 << 10, 2 << 20];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The table to write, or to replace
    #[arg(short, long, value_name = "FILE", default_value = "weft.tuning")]
    output: PathBuf,

    /// Ranks to start, when not already run by mpiexec [default: one for each processor]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    ranks: Option<u32>,

    /// About how long to measure; less is quicker, and finds only larger differences
    #[arg(short, long, value_name = "N", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,

    /// Further options for mpiexec
    #[arg(last = true, value_name = "MPIEXEC_OPTIONS")]
    mpiexec_options: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let library = Loaded::open(&Prefix::find()?.library())?;
    if !is_launched() {
        let processors = available_parallelism().map_or(2, |count| count.get().max(2) as u32);
        return launch_ranks(options.ranks.unwrap_or(processors), &options.mpiexec_options);
    }
    let mpi = library.init();
    // Before anything is measured. Only the root writes, and only it explains.
    let destination = (mpi.rank == ROOT).then(|| {
        check_job(&mpi, options.ranks, &options.mpiexec_options)?;
        ensure!(mpi.size > 1, "one rank has no algorithms to choose from; start 2 or more");
        Destination::check(&options.output)
    });
    let is_refused = mpi.sum(f64::from(matches!(destination, Some(Err(_))))) > 0.0;
    let table = if is_refused { None } else { Some(measure(&mpi, options.seconds.into())?) };
    mpi.finalize();
    if let Some((destination, (text, rows))) = destination.transpose()?.zip(table) {
        let path = destination.write(&text)?;
        let word = shlex::try_quote(&path.to_string_lossy())?.into_owned();
        let rows = if rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") };
        writeln!(io::stdout(), "Wrote {rows}. To use the table: export WEFT_TUNING={word}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns, on the root, the table and the number of its rows.
fn measure(mpi: &Mpi, seconds: f64) -> Result<(String, usize)> {
    let is_reproducible = Wishes::from_settings().map_err(anyhow::Error::msg)?.is_reproducible;
    let built_in = Tuning { is_reproducible, ..Tuning::default() };
    mpi.force_algorithms("")?;
    let shapes = shapes::of(&mpi.hosts(), mpi.rank);
    let groups = Vec::from_iter(shapes.iter().map(|shape| mpi.subgroup(shape.has_this_rank)));
    // Small sizes first: if time runs out, it is the slowest contests that are left.
    let contests = Vec::from_iter(SIZES.into_iter().flat_map(|bytes| {
        let (built_in, shapes) = (&built_in, shapes.iter().enumerate());
        shapes.flat_map(move |(number, shape)| {
            Contest::all(built_in, shape, bytes).map(move |one| (number, one))
        })
    }));
    let mut entrants_left: usize = contests.iter().map(|(_, contest)| contest.algorithms.len()).sum();
    let (start, mut findings, mut announced) = (Instant::now(), Vec::new(), None);
    for (done, (number, contest)) in contests.iter().enumerate() {
        // All ranks go by the root's clock.
        let elapsed = mpi.sum(if mpi.rank == ROOT { start.elapsed().as_secs_f64() } else { 0.0 });
        // The work that does not shrink with the budget gets some grace.
        if done > 0 && elapsed > 1.25 * seconds {
            break;
        }
        let (shape, bytes) = (&shapes[*number], contest.bytes);
        if mpi.rank == ROOT && announced.replace((number, bytes)) != Some((number, bytes)) {
            let percent = 100 * done / contests.len();
            // Progress that cannot be shown is no reason to stop.
            let _ = writeln!(io::stderr(), "{percent:3}% {elapsed:4.0} s  {bytes} bytes, {shape}");
        }
        if let Some(group) = &groups[*number] {
            let times = contest.hold(group, (seconds - elapsed).max(0.0) / entrants_left as f64);
            let times = times.with_context(|| format!("rank {}: {bytes} bytes, {shape}", mpi.rank))?;
            findings.push(Finding { shape: *number, contest, times });
        }
        entrants_left -= contest.algorithms.len();
    }
    let mut notes =
        vec![format!("Measured by `weft tune` from {}, with {}.", mpi.host(), mpi.library_version())];
    if is_reproducible {
        notes.push("Only algorithms that WEFT_REPRODUCIBLE allows were tried.".to_owned());
    }
    let mut warn = |note: String| {
        if mpi.rank == ROOT {
            let _ = writeln!(io::stderr(), "{note}");
            notes.push(note);
        }
    };
    if let Some((_, Contest { bytes, .. })) = contests.get(findings.len()) {
        warn(format!("Time ran out at {bytes} bytes; raise --seconds to measure the rest."));
    }
    if 4 * findings.iter().filter(|finding| finding.times[0].is_unsteady()).count() > findings.len() {
        warn("The times were unsteady; for a better table, measure while nothing else runs.".to_owned());
    }
    Ok(table::compose(&notes, &shapes, &findings))
}
