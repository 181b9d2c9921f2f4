//! Broadcast. The data is the output area everywhere, at the root too.

use super::hierarchy;
use super::tree::Tree;
use crate::{Algorithm, Collective, Peer, Root, Scene, Schedule, Seat, Span};

pub fn plan(plan: &mut Schedule, scene: Scene, root: Root, bytes: usize) {
    let data = Span::output(bytes);
    match root {
        Root::Local(root) => within_group(plan, scene, root, data),
        Root::Remote(root) => {
            if scene.seat.rank == 0 {
                plan.receive(Peer::Remote(root), data);
                plan.wait();
            }
            within_group(plan, scene, 0, data);
        }
        Root::Here => plan.send(Peer::Remote(0), data),
        Root::Beside => {}
    }
}

pub(super) fn within_group(plan: &mut Schedule, scene: Scene, root: u32, data: Span) {
    match scene.choose(Collective::Bcast, data.bytes, true) {
        Algorithm::Hierarchy => hierarchy::bcast(plan, scene, root, data),
        _ => tree(plan, scene.seat, root, data),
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
pub(super) fn across(plan: &mut Schedule, scene: Scene, ours: Span, theirs: Span) {
    if scene.seat.rank == 0 {
        plan.swap(Peer::Remote(0), ours, theirs);
    }
    tree(plan, scene.seat, 0, theirs);
}
