//! The launcher's part in a simulated job: it hands out cards late and in any order.

use std::os::fd::BorrowedFd;

use weft_pmi::{Exchange, News, PmiError};

use super::Network;

pub struct Simulated {
    network: Network,
    index: u32,
    asked: Vec<u32>,
    in_fence: bool,
}

impl Simulated {
    pub fn new(network: Network, index: u32) -> Simulated {
        Simulated { network, index, asked: Vec::new(), in_fence: false }
    }
}

impl Exchange for Simulated {
    fn publish(&mut self, card: &[u8]) -> Result<(), PmiError> {
        self.network.world().nodes[self.index as usize].card = Some(card.to_vec());
        Ok(())
    }

    fn ask(&mut self, index: u32) -> Result<(), PmiError> {
        self.network.world().nodes[self.index as usize].lookups += 1;
        self.asked.push(index);
        Ok(())
    }

    fn enter_fence(&mut self) -> Result<(), PmiError> {
        self.network.world().fenced.insert(self.index);
        self.in_fence = true;
        Ok(())
    }

    fn poll(&mut self) -> Result<Option<News>, PmiError> {
        let world = &mut *self.network.world();
        if self.in_fence && world.fenced.len() == world.nodes.len() {
            self.in_fence = false;
            return Ok(Some(News::FenceDone));
        }
        let at = world.random.usize(..self.asked.len() + 2);
        let card = self.asked.get(at).and_then(|&index| world.nodes[index as usize].card.clone());
        Ok(card.map(|card| News::Card { index: self.asked.swap_remove(at), card }))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
