//! The parts of a job that are measured, each as a communicator of its own. The root is in all of them.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;

#[derive(Debug)]
pub struct Shape {
    pub ranks: u32,
    pub hosts: u32,
    /// The fewest ranks that it stands for.
    fewest_ranks: u32,
    pub has_this_rank: bool,
}

impl Shape {
    /// The ranks and the hosts that it stands for: down to just over half of each, and no other shape's.
    pub fn ranges(&self) -> (RangeInclusive<u64>, RangeInclusive<u64>) {
        (self.fewest_ranks.into()..=self.ranks.into(), u64::from(self.hosts / 2 + 1)..=self.hosts.into())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ranks on {} host{}", self.ranks, self.hosts, if self.hosts == 1 { "" } else { "s" })
    }
}

/// Takes a name for each rank's host.
pub fn of(names: &[u32], this_rank: usize) -> Vec<Shape> {
    let mut hosts = HashMap::new();
    // Each rank's host, numbered from 0, and its place there.
    let seats = Vec::from_iter(names.iter().map(|name| {
        let next = hosts.len() as u32;
        let (number, members) = hosts.entry(name).or_insert((next, 0));
        *members += 1;
        (*number, *members - 1)
    }));
    let (count, first, all) = (hosts.len() as u32, hosts[&names[0]].1, u32::MAX);
    let mut shapes: Vec<Shape> = Vec::new();
    for (hosts, each) in
        [(count, all), (count / 2, all), (count, 1), (1, all), (1, first / 2), (1, first / 4)]
    {
        let takes = |&(host, place): &(u32, u32)| host < hosts && place < each;
        let ranks = seats.iter().filter(|seat| takes(seat)).count() as u32;
        if ranks > 1 && !shapes.iter().any(|shape| (shape.ranks, shape.hosts) == (ranks, hosts)) {
            // With as many hosts, the larger ones come first.
            for larger in shapes.iter_mut().filter(|shape| shape.hosts == hosts) {
                larger.fewest_ranks = larger.fewest_ranks.max(ranks + 1);
            }
            let has_this_rank = takes(&seats[this_rank]);
            shapes.push(Shape { ranks, hosts, fewest_ranks: ranks / 2 + 1, has_this_rank });
        }
    }
    shapes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(names: impl IntoIterator<Item = u32>) -> Vec<(RangeInclusive<u64>, RangeInclusive<u64>)> {
        of(&Vec::from_iter(names), 0).iter().map(Shape::ranges).collect()
    }

    #[test]
    fn shapes_stand_for_ranges_that_do_not_overlap() {
        assert_eq!(ranges([7, 7]), [(2..=2, 1..=1)]);
        assert_eq!(ranges([0; 16]), [(9..=16, 1..=1), (5..=8, 1..=1), (3..=4, 1..=1)]);
        assert_eq!(ranges([0, 1, 0]), [(3..=3, 2..=2), (2..=2, 1..=1), (2..=2, 2..=2)]);
        assert_eq!(
            ranges((0..16).map(|rank| rank % 4)),
            [(9..=16, 3..=4), (5..=8, 2..=2), (3..=4, 3..=4), (3..=4, 1..=1), (2..=2, 1..=1)]
        );
    }
}
