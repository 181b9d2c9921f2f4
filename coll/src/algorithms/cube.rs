//! Reductions in which ranks exchange along the edges of a hypercube, nearest first, and so keep the tree.
//!
//! A corner is one of the tree's [`Places`]. Where that has two ranks, one acts for both.

use std::ops::Range;

use super::cut;
use super::partial::Partial;
use super::tree::Places;
use crate::{Peer, Schedule, Seat, Span};

pub(super) struct Cube {
    pub places: Places,
    pub place: u32,
    rank: u32,
    root: u32,
}

impl Cube {
    /// `root` acts for its place. In other pairs the higher rank does.
    pub fn new(seat: Seat, root: u32) -> Cube {
        let places = Places::new(seat.size);
        Cube { places, place: places.of(seat.rank), rank: seat.rank, root }
    }

    pub fn actor(&self, place: u32) -> u32 {
        let ranks = self.places.ranks(place);
        if ranks.contains(&self.root) { self.root } else { ranks.end - 1 }
    }

    /// The other rank of our place.
    pub fn mate(&self) -> Option<u32> {
        self.places.ranks(self.place).find(|&rank| rank != self.rank)
    }

    /// The place that we exchange with in a round.
    pub fn across(&self, round: u32) -> u32 {
        self.place ^ (1 << round)
    }

    /// Combines the inputs of our place. Returns nothing if our mate goes on with them.
    pub fn enter(&self, plan: &mut Schedule, input: Span, home: Option<Span>) -> Option<Partial> {
        let (actor, mate) = (self.actor(self.place), self.mate());
        if actor != self.rank {
            plan.send(Peer::Local(actor), input);
            plan.wait();
            return None;
        }
        let higher = self.places.rounds - self.place.count_ones() + u32::from(mate > Some(self.rank));
        let mut partial = Partial::new(input, home, higher as usize);
        if let Some(mate) = mate {
            partial.receive(plan, mate);
            partial.absorb(plan, self.rank, mate);
        }
        Some(partial)
    }

    /// The one slice that halving leaves a place with, which has the place's bits in reverse order.
    pub fn slice_of(&self, place: u32) -> u32 {
        place.reverse_bits().unbounded_shr(u32::BITS - self.places.rounds)
    }

    /// The slices that a place keeps in a round of halving.
    pub fn kept(&self, place: u32, round: u32) -> Range<u32> {
        let count = self.places.count() >> (round + 1);
        let first = self.slice_of(place) / count * count;
        first..first + count
    }

    /// Reduces a vector that `offset` cuts into a slice for each place. Returns where our slice of the result
    /// is, if we act for our place: in its part of `home`, if that is given.
    pub fn halve(
        &self,
        plan: &mut Schedule,
        input: Span,
        home: Option<Span>,
        offset: impl Fn(u32) -> usize,
    ) -> Option<Span> {
        let (mut partial, mut start) = (self.enter(plan, input, home)?, 0);
        for round in 0..self.places.rounds {
            let (other, held) = (self.across(round), partial.value());
            let [kept, given] = [self.place, other]
                .map(|place| cut::parts(held, |slice| offset(slice) - start, self.kept(place, round)));
            start += kept.offset - held.offset;
            partial.narrow(kept.offset - held.offset, kept.bytes);
            partial.exchange(plan, self.rank, self.actor(other), given);
        }
        Some(partial.finish(plan))
    }
}
