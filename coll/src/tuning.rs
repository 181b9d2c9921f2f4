//! The table that chooses algorithms. The first row that fits a call, and whose algorithm suits it, wins.

use std::ops::RangeInclusive;

use crate::{Algorithm, Collective};

pub const HEADING: &str = "weft-tuning 1";

/// What all ranks of a call know alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    pub collective: Collective,
    pub ranks: u32,
    pub hosts: u32,
    /// Of the whole vector in a broadcast or reduction; otherwise of one rank's block, or their mean.
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub collective: Collective,
    pub ranks: RangeInclusive<u64>,
    pub hosts: RangeInclusive<u64>,
    pub bytes: RangeInclusive<u64>,
    pub algorithm: Algorithm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    pub rows: Vec<Row>,
    /// Whether reductions use only algorithms that [keep the tree](Algorithm::keeps_the_tree).
    pub is_reproducible: bool,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            rows: parse(include_str!("default.tuning")).expect("a test reads it"),
            is_reproducible: false,
        }
    }
}

impl Row {
    pub fn always(collective: Collective, algorithm: Algorithm) -> Row {
        Row { collective, ranks: 0..=u64::MAX, hosts: 0..=u64::MAX, bytes: 0..=u64::MAX, algorithm }
    }

    fn fits(&self, question: Question) -> bool {
        self.collective == question.collective
            && self.ranks.contains(&question.ranks.into())
            && self.hosts.contains(&question.hosts.into())
            && self.bytes.contains(&(question.bytes as u64))
    }
}

impl Tuning {
    /// These rows come before all others.
    pub fn preferring(mut self, rows: impl IntoIterator<Item = Row>) -> Tuning {
        self.rows.splice(..0, rows);
        self
    }

    pub fn choose(&self, question: Question, commutes: bool) -> Algorithm {
        let needs_the_tree = question.collective.reduces() && (self.is_reproducible || !commutes);
        let suits = |algorithm: &Algorithm| {
            (algorithm.keeps_the_tree() || !needs_the_tree)
                && (*algorithm != Algorithm::Hierarchy || question.hosts < question.ranks)
        };
        let mut fitting = self.rows.iter().filter(|row| row.fits(question)).map(|row| row.algorithm);
        fitting.find(suits).unwrap_or(question.collective.algorithms()[0])
    }
}

/// Reads a table's rows. An error names the line.
pub fn parse(text: &str) -> Result<Vec<Row>, String> {
    let lines =
        (1..).zip(text.lines()).map(|(number, line)| (number, line.split('#').next().unwrap_or("").trim()));
    let mut lines = lines.filter(|(_, line)| !line.is_empty());
    if !lines.next().is_some_and(|(_, line)| line.eq_ignore_ascii_case(HEADING)) {
        return Err(format!("the first line must be `{HEADING}`"));
    }
    lines.map(|(number, line)| parse_row(line).ok_or_else(|| format!("line {number} is no row"))).collect()
}

fn parse_row(line: &str) -> Option<Row> {
    let [collective, ranks, hosts, bytes, algorithm] =
        Vec::from_iter(line.split_whitespace()).try_into().ok()?;
    let collective = Collective::named(collective)?;
    let algorithm =
        Algorithm::named(algorithm).filter(|algorithm| collective.algorithms().contains(algorithm))?;
    Some(Row {
        collective,
        ranks: parse_range(ranks)?,
        hosts: parse_range(hosts)?,
        bytes: parse_range(bytes)?,
        algorithm,
    })
}

/// `*`, `N`, `N-M` or `N-`, where a number may end in K, M or G.
fn parse_range(text: &str) -> Option<RangeInclusive<u64>> {
    let number = |text: &str| {
        let scaled = |(unit, shift)| Some((text.strip_suffix(unit)?, shift));
        let (digits, shift) =
            [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(scaled).unwrap_or((text, 0));
        digits.parse::<u64>().ok()?.checked_mul(1 << shift)
    };
    Some(match text.split_once('-').unwrap_or((text, text)) {
        ("*", "*") => 0..=u64::MAX,
        (low, "") => number(low)?..=u64::MAX,
        (low, high) => number(low)?..=number(high)?,
    })
}
