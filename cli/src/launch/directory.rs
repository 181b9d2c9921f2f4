//! The coordinator's side of the ranks' exchange: every card, and the fences. This does no I/O.

use std::collections::{BTreeSet, HashMap};

use weft_pmi::News;

use super::link::Question;

#[derive(Default)]
pub struct Directory {
    /// Each until its fence is passed.
    rounds: HashMap<u32, Round>,
}

#[derive(Default)]
struct Round {
    /// By rank.
    cards: HashMap<u32, Vec<u8>>,
    /// The machines that wait for each card.
    askers: HashMap<u32, Vec<u32>>,
    /// The machines that the fence waits for. One that has published nothing has talked to nobody.
    at_work: BTreeSet<u32>,
    fenced: BTreeSet<u32>,
}

impl Directory {
    /// Returns the answers that are due now, each with the machine that it is for.
    pub fn hear(&mut self, machine: u32, number: u32, question: Question) -> Vec<(u32, News)> {
        let round = self.rounds.entry(number).or_default();
        let index = match question {
            Question::Publish { index, card } => {
                round.at_work.insert(machine);
                round.cards.insert(index, card);
                index
            }
            Question::Ask { index } => {
                round.askers.entry(index).or_default().push(machine);
                index
            }
            Question::Fence => {
                round.at_work.remove(&machine);
                round.fenced.insert(machine);
                let passed = round.at_work.is_empty().then(|| self.rounds.remove(&number)).flatten();
                let released = passed.into_iter().flat_map(|round| round.fenced);
                return released.map(|machine| (machine, News::FenceDone)).collect();
            }
        };
        let Some(card) = round.cards.get(&index) else { return Vec::new() };
        let askers = round.askers.remove(&index).unwrap_or_default();
        askers.into_iter().map(|machine| (machine, News::Card { index, card: card.clone() })).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ask_waits_for_the_card_of_its_own_round() {
        let mut directory = Directory::default();
        let publish = |byte| Question::Publish { index: 7, card: vec![byte] };
        let card = || News::Card { index: 7, card: vec![2] };
        assert_eq!(directory.hear(0, 2, Question::Ask { index: 7 }), []);
        assert_eq!(directory.hear(1, 1, publish(1)), []);
        assert_eq!(directory.hear(1, 2, publish(2)), [(0, card())]);
        assert_eq!(directory.hear(2, 2, Question::Ask { index: 7 }), [(2, card())]);
    }

    #[test]
    fn each_fence_waits_for_every_machine_that_has_published() {
        let mut directory = Directory::default();
        for _ in 0..2 {
            for index in 0..2 {
                directory.hear(index, 1, Question::Publish { index, card: Vec::new() });
            }
            assert_eq!(directory.hear(1, 1, Question::Fence), []);
            assert_eq!(directory.hear(0, 1, Question::Fence), [0, 1].map(|to| (to, News::FenceDone)));
        }
    }
}
