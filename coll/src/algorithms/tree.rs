//! The one tree that a number of ranks has, made by halving them again and again. Whatever the root, every
//! subtree is a range of ranks, so blocks need no rotating and reductions keep their order. Its depth is ⌈log₂ p⌉.

use std::ops::Range;

use crate::{Peer, Seat};

/// The tree's shape. The lowest ranks pair up until a power of two of places is left, and those are halved evenly.
#[derive(Clone, Copy)]
pub(super) struct Places {
    /// ⌊log₂ p⌋.
    pub rounds: u32,
    pairs: u32,
}

/// A node of the tree, and the rank that stands for it.
#[derive(Clone)]
pub(super) struct Subtree {
    pub ranks: Range<u32>,
    pub head: u32,
}

impl Places {
    pub fn new(size: u32) -> Places {
        Places { rounds: size.ilog2(), pairs: size - (1 << size.ilog2()) }
    }

    pub fn count(self) -> u32 {
        1 << self.rounds
    }

    pub fn of(self, rank: u32) -> u32 {
        rank - self.pairs.min(rank.div_ceil(2))
    }

    pub fn first_rank(self, place: u32) -> u32 {
        place + place.min(self.pairs)
    }

    pub fn ranks(self, place: u32) -> Range<u32> {
        self.first_rank(place)..self.first_rank(place + 1)
    }

    /// The half that keeps the head and then the other, unless there is only one rank.
    pub fn split(self, &Subtree { ranks: Range { start, end }, head }: &Subtree) -> Option<[Subtree; 2]> {
        let middle = match end - start {
            1 => return None,
            2 => start + 1,
            _ => self.first_rank(self.of(start).midpoint(self.of(end))),
        };
        let (kept, given) =
            if head < middle { (start..middle, middle..end) } else { (middle..end, start..middle) };
        Some([Subtree { ranks: kept, head }, Subtree { head: given.start, ranks: given }])
    }
}

/// One process's part of the tree.
pub(super) struct Tree {
    pub parent: Option<Peer>,
    /// Our own rank and all below us.
    pub ranks: Range<u32>,
    subtrees: [(u32, u32); u32::BITS as usize],
    subtree_count: usize,
}

impl Tree {
    pub fn new(seat: Seat, root: u32) -> Tree {
        let mut tree = Tree { parent: None, ranks: 0..seat.size, subtrees: [(0, 0); _], subtree_count: 0 };
        let (places, mut node) = (Places::new(seat.size), Subtree { ranks: 0..seat.size, head: root });
        while let Some([kept, given]) = places.split(&node) {
            if seat.rank == kept.head {
                tree.subtrees[tree.subtree_count] = (given.ranks.start, given.ranks.end);
                tree.subtree_count += 1;
            } else if seat.rank == given.head {
                (tree.parent, tree.ranks) = (Some(Peer::Local(kept.head)), given.ranks.clone());
            }
            node = if given.ranks.contains(&seat.rank) { given } else { kept };
        }
        tree
    }

    /// Each child with the ranks of its subtree, the largest first.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = (Peer, Range<u32>)> {
        self.subtrees[..self.subtree_count].iter().map(|&(start, end)| (Peer::Local(start), start..end))
    }

    pub fn is_leaf(&self) -> bool {
        self.subtree_count == 0
    }
}
