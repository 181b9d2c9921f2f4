//! The coordinator's side of the ranks' exchange: every card, and the fences. This does no I/O.

use std::collections::HashMap;

use weft_pmi::News;

use super::link::Question;

pub struct Directory {
    machines: u32,
    /// By round and rank.
    cards: HashMap<(u32, u32), Vec<u8>>,
    /// The machines that wait for each card.
    askers: HashMap<(u32, u32), Vec<u32>>,
    /// How many machines have entered each round's fence.
    fenced: HashMap<u32, u32>,
}

impl Directory {
    pub fn new(machines: u32) -> Directory {
        Directory { machines, cards: HashMap::new(), askers: HashMap::new(), fenced: HashMap::new() }
    }

    /// Returns the answers that are due now, each with the machine that it is for.
    pub fn hear(&mut self, machine: u32, round: u32, question: Question) -> Vec<(u32, News)> {
        let index = match question {
            Question::Publish { index, card } => {
                self.cards.insert((round, index), card);
                index
            }
            Question::Ask { index } => {
                self.askers.entry((round, index)).or_default().push(machine);
                index
            }
            Question::Fence => {
                let entered = self.fenced.entry(round).or_default();
                *entered = (*entered + 1) % self.machines;
                let released = if *entered == 0 { self.machines } else { 0 };
                return (0..released).map(|machine| (machine, News::FenceDone)).collect();
            }
        };
        let Some(card) = self.cards.get(&(round, index)) else { return Vec::new() };
        let askers = self.askers.remove(&(round, index)).unwrap_or_default();
        askers.into_iter().map(|machine| (machine, News::Card { index, card: card.clone() })).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ask_waits_for_the_card_of_its_own_round() {
        let mut directory = Directory::new(3);
        let publish = |byte| Question::Publish { index: 7, card: vec![byte] };
        let card = || News::Card { index: 7, card: vec![2] };
        assert_eq!(directory.hear(0, 2, Question::Ask { index: 7 }), []);
        assert_eq!(directory.hear(1, 1, publish(1)), []);
        assert_eq!(directory.hear(1, 2, publish(2)), [(0, card())]);
        assert_eq!(directory.hear(2, 2, Question::Ask { index: 7 }), [(2, card())]);
    }

    #[test]
    fn each_fence_waits_for_every_machine() {
        let mut directory = Directory::new(2);
        for _ in 0..2 {
            assert_eq!(directory.hear(1, 1, Question::Fence), []);
            assert_eq!(directory.hear(0, 1, Question::Fence), [0, 1].map(|to| (to, News::FenceDone)));
        }
    }
}
