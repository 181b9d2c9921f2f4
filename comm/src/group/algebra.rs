//! Groups made from other groups (MPI 5.0, section 7.3).

use rustc_hash::FxHashSet;

use super::Group;

/// First rank, last rank and stride.
pub type Triplet = [i32; 3];

/// The result of a comparison, from most to least alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Identical,
    /// Two communicators that differ only in their context.
    Congruent,
    /// The same members in another order.
    Similar,
    Unequal,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GroupError {
    #[error("{argument}[{at}] names rank {rank}, which is not in a group of {size}")]
    NoSuchRank { argument: &'static str, at: usize, rank: i64, size: u32 },
    #[error("{argument}[{at}] names rank {rank} a second time")]
    Repeated { argument: &'static str, at: usize, rank: u32 },
    #[error("ranges[{at}] is {triplet:?}, whose stride does not lead from the first rank to the last")]
    Stride { at: usize, triplet: Triplet },
}

/// Distinct ranks of one group, in the order in which the user named them.
#[derive(Default)]
struct Choice {
    ranks: Vec<u32>,
    chosen: FxHashSet<u32>,
}

impl Choice {
    fn add(&mut self, group: &Group, argument: &'static str, at: usize, rank: i64) -> Result<(), GroupError> {
        let rank = group.checked_rank(argument, at, rank)?;
        if !self.chosen.insert(rank) {
            return Err(GroupError::Repeated { argument, at, rank });
        }
        self.ranks.push(rank);
        Ok(())
    }

    fn of_ranks(group: &Group, ranks: &[i32]) -> Result<Choice, GroupError> {
        let mut choice = Choice::default();
        for (at, &rank) in ranks.iter().enumerate() {
            choice.add(group, "ranks", at, rank.into())?;
        }
        Ok(choice)
    }

    fn of_ranges(group: &Group, ranges: &[Triplet]) -> Result<Choice, GroupError> {
        let mut choice = Choice::default();
        for (at, &triplet) in ranges.iter().enumerate() {
            let [first, last, stride] = triplet.map(i64::from);
            group.checked_rank("ranges", at, first)?;
            if stride == 0 || (last - first).signum() == -stride.signum() {
                return Err(GroupError::Stride { at, triplet });
            }
            for step in 0..=(last - first) / stride {
                choice.add(group, "ranges", at, first + step * stride)?;
            }
        }
        Ok(choice)
    }

    fn members(self, group: &Group) -> Group {
        self.ranks.into_iter().map(|rank| group.process(rank)).collect()
    }

    fn others(self, group: &Group) -> Group {
        (0..group.size()).filter(|rank| !self.chosen.contains(rank)).map(|rank| group.process(rank)).collect()
    }
}

impl Group {
    /// Checks that `rank`, which the user gave as `argument[at]`, is in this group.
    pub fn checked_rank(&self, argument: &'static str, at: usize, rank: i64) -> Result<u32, GroupError> {
        let valid = u32::try_from(rank).ok().filter(|&rank| rank < self.size);
        valid.ok_or(GroupError::NoSuchRank { argument, at, rank, size: self.size })
    }

    pub fn compare(&self, other: &Group) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size == other.size && self.processes().all(|process| other.contains(process)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    pub fn union(&self, other: &Group) -> Group {
        self.processes().chain(other.processes().filter(|&process| !self.contains(process))).collect()
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.processes().filter(|&process| other.contains(process)).collect()
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.processes().filter(|&process| !other.contains(process)).collect()
    }

    pub fn include(&self, ranks: &[i32]) -> Result<Group, GroupError> {
        Ok(Choice::of_ranks(self, ranks)?.members(self))
    }

    pub fn exclude(&self, ranks: &[i32]) -> Result<Group, GroupError> {
        Ok(Choice::of_ranks(self, ranks)?.others(self))
    }

    pub fn include_ranges(&self, ranges: &[Triplet]) -> Result<Group, GroupError> {
        Ok(Choice::of_ranges(self, ranges)?.members(self))
    }

    pub fn exclude_ranges(&self, ranges: &[Triplet]) -> Result<Group, GroupError> {
        Ok(Choice::of_ranges(self, ranges)?.others(self))
    }
}
