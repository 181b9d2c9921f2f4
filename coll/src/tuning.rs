//! The table that chooses algorithms. The first row that fits a call, and whose algorithm suits it, wins.

mod format;
mod wishes;

use std::ops::RangeInclusive;

use crate::{Algorithm, Collective};
pub use format::{COLUMNS, HEADING, parse, parse_forced};
pub use wishes::Wishes;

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
