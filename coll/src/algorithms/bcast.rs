//! Broadcast. The data is the output area everywhere, at the root too.

use super::tree::Tree;
use crate::{Peer, Root, Schedule, Seat, Span};

pub fn plan(plan: &mut Schedule, seat: Seat, root: Root, bytes: usize) {
    let data = Span::output(bytes);
    match root {
        Root::Local(root) => tree(plan, seat, root, data),
        Root::Remote(root) => {
            if seat.rank == 0 {
                plan.receive(Peer::Remote(root), data);
                plan.wait();
            }
            tree(plan, seat, 0, data);
        }
        Root::Here => plan.send(Peer::Remote(0), data),
        Root::Beside => {}
    }
}

/// Cost: ⌈log₂ p⌉ rounds of n bytes.
fn tree(plan: &mut Schedule, seat: Seat, root: u32, data: Span) {
    let tree = Tree::new(seat, root);
    if let Some(parent) = tree.parent {
        plan.receive(parent, data);
        plan.wait();
    }
    for (child, _) in tree.children() {
        plan.send(child, data);
    }
}

/// Gives each group of an intercommunicator, in `theirs`, what the other's rank 0 has in `ours`.
pub(super) fn across(plan: &mut Schedule, seat: Seat, ours: Span, theirs: Span) {
    if seat.rank == 0 {
        plan.swap(Peer::Remote(0), ours, theirs);
    }
    tree(plan, seat, 0, theirs);
}
