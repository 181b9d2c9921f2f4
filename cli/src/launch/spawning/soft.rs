//! The key `soft`: the numbers of processes that a program can do with.

use anyhow::{Context, Result, bail, ensure};

/// `first`, and every `step` after it as far as `last`.
struct Run {
    first: i64,
    last: i64,
    step: i64,
}

impl Run {
    fn parse(triplet: &str) -> Option<Run> {
        let numbers = triplet.split(':').map(|number| number.trim().parse::<i32>().ok().map(i64::from));
        match numbers.collect::<Option<Vec<_>>>()?[..] {
            [only] => Some(Run { first: only, last: only, step: 1 }),
            [first, last] if first <= last => Some(Run { first, last, step: 1 }),
            [first, last, step] if step > 0 && first <= last => Some(Run { first, last, step }),
            [from, to, step] if step < 0 && from >= to => {
                Some(Run { first: to + (from - to) % step, last: from, step: -step })
            }
            _ => None,
        }
    }

    /// The least and the greatest of its numbers from `low` to `high`.
    fn within(&self, low: u32, high: u32) -> Option<(u32, u32)> {
        let (low, high) = (self.first.max(low.into()), self.last.min(high.into()));
        let least = low + (self.first - low).rem_euclid(self.step);
        (least <= high).then(|| (least as u32, (high - (high - least) % self.step) as u32))
    }
}

pub struct Soft(Vec<Run>);

impl Soft {
    pub fn parse(text: &str) -> Result<Soft> {
        let run = |triplet| {
            Run::parse(triplet).with_context(|| {
                format!("{triplet:?} is not a range; write a list such as 1,4:6,8:32:8, with steps that lead to the end")
            })
        };
        let runs = text.split(',').filter(|triplet| !triplet.trim().is_empty()).map(run);
        let runs = runs.collect::<Result<Vec<_>>>()?;
        ensure!(!runs.is_empty(), "it names no number; write a list such as 1,4:6");
        Ok(Soft(runs))
    }

    /// The largest count that fits in `free` slots, or else the smallest positive one.
    pub fn choose(&self, most: u32, free: u32) -> Result<u32> {
        let within = |low, high| self.0.iter().filter_map(move |run| run.within(low, high));
        let fitting = within(1, most.min(free)).map(|(_, greatest)| greatest).max();
        match fitting.or(within(1, most).map(|(least, _)| least).min()) {
            Some(count) => Ok(count),
            None if within(0, 0).next().is_some() => Ok(0),
            None => {
                bail!("the info key soft allows no number up to maxprocs, which is {most}; change either")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_count_that_fits_is_chosen() {
        for (text, most, free, expected) in [
            ("1:8", 6, 100, Some(6)),
            ("1:8", 6, 3, Some(3)),
            ("0:8", 6, 0, Some(1)),
            ("2:10:4, 7", 12, 9, Some(7)),
            ("2:10:4", 12, 9, Some(6)),
            ("11:2:-4", 12, 2, Some(3)),
            ("11:2:-4", 10, 10, Some(7)),
            ("-5:5:3", 9, 3, Some(1)),
            ("0,9", 4, 4, Some(0)),
            ("5:9", 4, 4, None),
        ] {
            assert_eq!(Soft::parse(text).unwrap().choose(most, free).ok(), expected, "{text}");
        }
    }

    #[test]
    fn ranges_that_lead_nowhere_are_refused() {
        for text in ["", "two", "1:", "4:2", "1:4:0", "1:4:-1", "1:2:3:4", "99999999999"] {
            assert!(Soft::parse(text).is_err(), "{text}");
        }
    }
}
