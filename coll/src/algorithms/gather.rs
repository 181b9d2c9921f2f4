//! Gather and gatherv.

use super::tree::Tree;
use crate::{Blocks, Peer, Root, Scene, Schedule, Seat, Span};

/// `own` is the size of our input, unless that is in place. The sizes in `all` matter only at the root.
pub fn plan(plan: &mut Schedule, scene: Scene, root: Root, own: Option<usize>, all: Blocks) {
    let seat = scene.seat;
    let own = own.map(Span::input);
    match (root, all, own) {
        (Root::Local(root), Blocks::Even(block), _) if root == seat.rank => {
            tree(plan, seat, root, own, block)
        }
        (Root::Local(root), Blocks::Even(_), Some(input)) => tree(plan, seat, root, own, input.bytes),
        _ if root.is_at(seat) => linear(plan, seat, own, all),
        (Root::Local(root) | Root::Remote(root), _, Some(input)) => plan.send(seat.peer(root), input),
        _ => {}
    }
}

/// Cost: ⌈log₂ p⌉ rounds, in which the root receives p - 1 blocks.
fn tree(plan: &mut Schedule, seat: Seat, root: u32, own: Option<Span>, block: usize) {
    let tree = Tree::new(seat, root);
    let bytes = tree.ranks.len() * block;
    let gathered = match (tree.parent, own) {
        (None, _) => Span::output(bytes),
        (_, Some(own)) if tree.is_leaf() => own,
        _ => plan.scratch(bytes),
    };
    let blocks =
        |first: u32, count| gathered.part((first - tree.ranks.start) as usize * block, count * block);
    for (child, ranks) in tree.children() {
        plan.receive(child, blocks(ranks.start, ranks.len()));
    }
    if let Some(own) = own {
        plan.copy(own, blocks(seat.rank, 1));
    }
    if let Some(parent) = tree.parent {
        plan.wait();
        plan.send(parent, gathered);
    }
}

/// The root's part, which needs nobody else to know the sizes. Cost: p - 1 receives of a block.
fn linear(plan: &mut Schedule, seat: Seat, own: Option<Span>, all: Blocks) {
    plan.accept_short();
    for rank in 0..seat.peer_count() {
        if seat.peer(rank) != Peer::Local(seat.rank) {
            plan.receive(seat.peer(rank), all.output(rank));
        }
    }
    if let Some(own) = own {
        plan.copy(own, all.output(seat.rank));
    }
}
