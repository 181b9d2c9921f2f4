//! Chooses the lengths of a grid.

use super::{TopologyError, checked_length};

/// Fills in the lengths that are 0, in falling order, so that the grid has `nodes`. The longest and the
/// shortest of them differ as little as they can; among such choices the last lengths are the longest.
pub fn balance_dimensions(nodes: i32, lengths: &mut [i32]) -> Result<(), TopologyError> {
    let mut rest = u32::try_from(nodes).ok().filter(|&all| all > 0).ok_or(TopologyError::NoNodes(nodes))?;
    for (at, &length) in lengths.iter().enumerate() {
        let length = checked_length(at, length)?.max(1);
        if !rest.is_multiple_of(length) {
            return Err(TopologyError::Indivisible(nodes));
        }
        rest /= length;
    }
    let free = Vec::from_iter(lengths.iter_mut().filter(|length| **length == 0));
    if free.is_empty() && rest != 1 {
        return Err(TopologyError::Indivisible(nodes));
    }
    let factors = closest_factors(rest, free.len()).into_iter().chain(std::iter::repeat(1));
    free.into_iter().zip(factors).for_each(|(length, factor)| *length = factor as i32);
    Ok(())
}

/// At most `count` factors. Those left out are 1.
fn closest_factors(product: u32, count: usize) -> Vec<u32> {
    let (mut primes, mut divisors) = (prime_factors(product), vec![1]);
    if primes.len() <= count {
        primes.reverse();
        return primes;
    }
    for equal in primes.chunk_by(u32::eq) {
        let powers =
            |&divisor: &u32| (0..=equal.len() as u32).map(move |power| divisor * equal[0].pow(power));
        divisors = divisors.iter().flat_map(powers).collect();
    }
    divisors.sort_unstable();
    let mut search = Search { chosen: Vec::new(), best: Vec::new(), best_spread: u32::MAX };
    search.extend(product, count as u32, &divisors);
    search.best
}

/// In rising order.
fn prime_factors(mut rest: u32) -> Vec<u32> {
    let (mut primes, mut candidate) = (Vec::new(), 2);
    while candidate <= rest / candidate {
        if rest.is_multiple_of(candidate) {
            primes.push(candidate);
            rest /= candidate;
        } else {
            candidate += 1;
        }
    }
    primes.extend((rest > 1).then_some(rest));
    primes
}

/// Goes through falling sequences of factors in dictionary order, and skips those that cannot match the best.
struct Search {
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search {
    /// Tries the ways to make `rest` of `count` more factors from `candidates`, which rise.
    fn extend(&mut self, rest: u32, count: u32, candidates: &[u32]) {
        if count == 0 {
            let spread = self.chosen[0] - self.chosen[self.chosen.len() - 1];
            let ends_longer = || self.chosen.iter().rev().gt(self.best.iter().rev());
            if spread < self.best_spread || spread == self.best_spread && ends_longer() {
                (self.best, self.best_spread) = (self.chosen.clone(), spread);
            }
            return;
        }
        let too_small = candidates.partition_point(|factor| factor.saturating_pow(count) < rest);
        for (at, &factor) in candidates.iter().enumerate().skip(too_small) {
            let longest = self.chosen.first().copied().unwrap_or(factor);
            let shortest_allowed = longest.saturating_sub(self.best_spread);
            if shortest_allowed.saturating_pow(count - 1) > rest / factor {
                break;
            }
            if rest.is_multiple_of(factor) {
                self.chosen.push(factor);
                self.extend(rest / factor, count - 1, &candidates[..=at]);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balanced(nodes: i32, lengths: &[i32]) -> Result<Vec<i32>, TopologyError> {
        let mut lengths = lengths.to_vec();
        balance_dimensions(nodes, &mut lengths).map(|()| lengths)
    }

    fn all_falling(product: i32, count: usize, most: i32) -> Vec<Vec<i32>> {
        if count == 0 {
            return Vec::from_iter((product == 1).then(Vec::new));
        }
        let starting_with = |first| {
            all_falling(product / first, count - 1, first)
                .into_iter()
                .map(move |rest| [vec![first], rest].concat())
        };
        (1..=most.min(product)).filter(|first| product % first == 0).flat_map(starting_with).collect()
    }

    #[test]
    fn no_other_choice_is_closer() {
        for (nodes, count) in (1..=1500).flat_map(|nodes| (1..=6).map(move |count| (nodes, count))) {
            let all = all_falling(nodes, count, nodes).into_iter();
            let best = all.max_by_key(|lengths| {
                (lengths[count - 1] - lengths[0], Vec::from_iter(lengths.iter().rev().copied()))
            });
            assert_eq!(balanced(nodes, &vec![0; count]).ok(), best);
        }
    }

    #[test]
    fn the_hardest_ints_are_factored_in_any_number_of_dimensions() {
        for nodes in [i32::MAX, 1 << 30, 2_095_133_040, 1_816_214_400, 2_090_188_800, 967_680 * 2203] {
            for count in (1..=32).chain([1000]) {
                let lengths = balanced(nodes, &vec![0; count]).unwrap();
                assert!(lengths.iter().product::<i32>() == nodes && lengths.iter().rev().is_sorted());
            }
        }
    }

    #[test]
    fn a_tie_goes_to_the_longer_ending() {
        assert_eq!(balanced(5040, &[0; 3]), Ok(vec![21, 16, 15]), "not 20, 18, 14");
        assert_eq!(balanced(98784, &[0; 5]), Ok(vec![14, 14, 9, 8, 7]), "not 14, 12, 12, 7, 7");
    }

    #[test]
    fn fixed_lengths_stay() {
        assert_eq!(balanced(72, &[0, 3, 0]), Ok(vec![6, 3, 4]));
        assert_eq!(balanced(1, &[]), Ok(vec![]));
        assert_eq!(balanced(7, &[0, 3, 0]), Err(TopologyError::Indivisible(7)));
        assert_eq!(balanced(12, &[2, 3]), Err(TopologyError::Indivisible(12)));
    }
}
