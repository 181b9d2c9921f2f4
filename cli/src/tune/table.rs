//! From times to rows, and from rows to a file.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use weft_coll::tuning::{COLUMNS, HEADING, Row};
use weft_coll::{Algorithm, Collective};

use super::SIZES;
use super::contest::{Contest, Times};
use super::shapes::Shape;

pub struct Finding<'a> {
    pub shape: usize,
    pub contest: &'a Contest,
    /// For each of its algorithms.
    pub times: Vec<Times>,
}

/// Which entrant, if any, replaces the first. The `favourite` does unless another beats it, so that rows join.
fn winner(times: &[Times], favourite: Option<usize>) -> Option<usize> {
    let better = (1..times.len()).filter(|&entrant| times[entrant].beats(times[0]));
    let best = better.min_by(|&one, &other| times[one].median().total_cmp(&times[other].median()))?;
    favourite
        .filter(|&entrant| times[entrant].beats(times[0]) && !times[best].beats(times[entrant]))
        .or(Some(best))
}

/// Takes one collective's findings by rising size. Each row comes with its time, as a share of the built-in
/// choice's, at each size that it spans.
fn rows<'a>(shape: &Shape, findings: impl Iterator<Item = &'a Finding<'a>>) -> Vec<(Row, Vec<f64>)> {
    let mut rows: Vec<(Row, Vec<f64>)> = Vec::new();
    for Finding { contest: Contest { collective, bytes, algorithms, .. }, times, .. } in findings {
        let low = if *bytes == SIZES[0] { 0 } else { *bytes as u64 / 2 + 1 };
        let is_last = *collective == Collective::Barrier || SIZES.last() == Some(bytes);
        let high = if is_last { u64::MAX } else { 2 * *bytes as u64 };
        let before = rows.last_mut().filter(|(row, _)| row.bytes.end() + 1 == low);
        let entrant_of = |algorithm: Algorithm| algorithms.iter().position(|&other| other == algorithm);
        let favourite = before.as_ref().and_then(|(row, _)| entrant_of(row.algorithm));
        let Some(entrant) = winner(times, favourite) else { continue };
        let share = times[entrant].median() / times[0].median();
        if let Some((row, shares)) = before.filter(|_| favourite == Some(entrant)) {
            row.bytes = *row.bytes.start()..=high;
            shares.push(share);
        } else {
            let ((ranks, hosts), algorithm) = (shape.ranges(), algorithms[entrant]);
            rows.push((
                Row { collective: *collective, ranks, hosts, bytes: low..=high, algorithm },
                vec![share],
            ));
        }
    }
    rows
}

/// Returns the table, and the number of its rows.
pub fn compose(notes: &[String], shapes: &[Shape], findings: &[Finding]) -> (String, usize) {
    let (mut lines, mut count) = (vec![HEADING.to_owned()], 0);
    lines.extend(notes.iter().map(|note| format!("# {note}")));
    lines.push(
        "# A row's comment is its time, as a share of the built-in choice's, at each size measured.".into(),
    );
    let is_measured = |&(number, _): &(usize, _)| findings.iter().any(|found| found.shape == number);
    for (number, shape) in shapes.iter().enumerate().filter(is_measured) {
        let of = |collective| {
            let is_ours =
                move |found: &&Finding| (found.shape, found.contest.collective) == (number, collective);
            rows(shape, findings.iter().filter(is_ours))
        };
        let rows = Vec::from_iter(Collective::ALL.iter().copied().flat_map(of));
        count += rows.len();
        lines.push(format!("\n# {shape}"));
        lines.push(
            if rows.is_empty() { "# Nothing clearly beat the built-in choices." } else { COLUMNS }.into(),
        );
        for (row, shares) in rows {
            let shares = Vec::from_iter(shares.iter().map(|share| format!("{share:.2}")));
            lines.push(format!("{row:68} # {}", shares.join(" ")));
        }
    }
    (lines.join("\n") + "\n", count)
}

/// A file that is replaced whole or not at all.
pub struct Destination(PathBuf);

impl Destination {
    pub fn check(path: &Path) -> Result<Destination> {
        // A link is followed, not replaced.
        let full =
            path.canonicalize().or_else(|_| std::path::absolute(path)).context("--output needs a file")?;
        let names_a_file =
            if full.exists() { full.is_file() } else { !full.to_string_lossy().ends_with('/') };
        ensure!(names_a_file, "{} is not a plain file; name one with --output", path.display());
        let destination = Destination(full);
        destination.draft()?;
        Ok(destination)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}; name another file with --output", self.0.display())
    }

    fn draft(&self) -> Result<NamedTempFile> {
        let directory = self.0.parent().unwrap_or(&self.0);
        let draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory);
        // The draft's name would only confuse.
        draft.map_err(|error| std::io::Error::from(error.kind())).with_context(|| self.cannot_write())
    }

    pub fn write(self, text: &str) -> Result<PathBuf> {
        let mut draft = self.draft()?;
        let written = draft.write_all(text.as_bytes()).and_then(|()| draft.as_file().sync_all());
        written.and_then(|()| Ok(draft.persist(&self.0)?)).with_context(|| self.cannot_write())?;
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use weft_coll::Tuning;
    use weft_coll::tuning::parse;

    use super::*;
    use crate::tune::shapes;

    fn steady(seconds: f64) -> Times {
        Times::new([seconds; 7])
    }

    #[test]
    fn a_difference_within_the_noise_wins_nothing() {
        let wild = Times::new([3.0, 4.0, 5.0, 5.0, 6.0, 11.0, 12.0]);
        assert_eq!(winner(&[steady(10.0), steady(9.5), wild], None), None);
        assert_eq!(winner(&[steady(10.0), steady(5.2), steady(5.0)], None), Some(2));
        assert_eq!(winner(&[steady(10.0), steady(5.2), steady(5.0)], Some(1)), Some(1));
        assert_eq!(winner(&[steady(10.0), steady(7.0), steady(5.0)], Some(1)), Some(2));
    }

    #[test]
    fn neighbouring_wins_make_one_row() {
        let shapes = shapes::of(&[0; 3], 0);
        let built_in = Tuning { rows: Vec::new(), is_reproducible: false };
        let contests = SIZES.into_iter().flat_map(|bytes| Contest::all(&built_in, &shapes[0], bytes));
        let contests = Vec::from_iter(contests.filter(|contest| contest.collective == Collective::Gather));
        let findings = Vec::from_iter(contests.iter().map(|contest| {
            let seconds = if (2048..=8192).contains(&contest.bytes) { 2.0 } else { 0.5 };
            Finding { shape: 0, contest, times: vec![steady(1.0), steady(seconds)] }
        }));
        let (text, count) = compose(&[], &shapes, &findings);
        let expected = parse("weft-tuning 1\ngather 2-3 1 0-1K linear\ngather 2-3 1 16385- linear");
        assert_eq!((parse(&text), count), (expected, 2));
    }
}
