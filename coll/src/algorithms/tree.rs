//! A tree made by halving the ranks again and again. Whatever the root, every subtree is a range of
//! ranks, so blocks need no rotating and reductions keep their order. Its depth is ⌈log₂ p⌉.

use std::ops::Range;

use crate::{Peer, Seat};

/// One process's part of the tree.
pub(super) struct Tree {
    pub parent: Option<Peer>,
    /// Our own rank and all below us.
    pub ranks: Range<u32>,
    subtrees: [(u32, u32); u32::BITS as usize],
    subtree_count: usize,
}

impl Tree {
    pub fn new(seat: Seat, mut root: u32) -> Tree {
        let mut tree = Tree { parent: None, ranks: 0..seat.size, subtrees: [(0, 0); _], subtree_count: 0 };
        let mut ranks = 0..seat.size;
        while ranks.len() > 1 {
            let middle = ranks.start + (ranks.end - ranks.start).div_ceil(2);
            let (low, high) = (ranks.start..middle, middle..ranks.end);
            let (kept, given) = if root < middle { (low, high) } else { (high, low) };
            if seat.rank == root {
                tree.subtrees[tree.subtree_count] = (given.start, given.end);
                tree.subtree_count += 1;
            } else if seat.rank == given.start {
                (tree.parent, tree.ranks) = (Some(Peer::Local(root)), given.clone());
            }
            (root, ranks) = if given.contains(&seat.rank) { (given.start, given) } else { (root, kept) };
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
