//! Reduce.

use super::hierarchy;
use super::partial::Partial;
use super::tree::Tree;
use crate::{Algorithm, Collective, Operation, Peer, Root, Scene, Schedule, Seat, Span};

/// `input` is the output area itself for a reduction in place.
pub fn plan(plan: &mut Schedule, scene: Scene, root: Root, input: Span, operation: Operation) {
    let (seat, output) = (scene.seat, Span::output(input.bytes));
    match root {
        Root::Local(root) => {
            within_group(plan, scene, root, input, (root == seat.rank).then_some(output), operation)
        }
        Root::Remote(root) => {
            let sum = tree(plan, seat, 0, input, None);
            if seat.rank == 0 {
                plan.send(Peer::Remote(root), sum);
            }
        }
        Root::Here => plan.receive(Peer::Remote(0), output),
        Root::Beside => {}
    }
}

/// The root, and only the root, gives a `home` for the result, which may be the input.
pub(super) fn within_group(
    plan: &mut Schedule,
    scene: Scene,
    root: u32,
    input: Span,
    home: Option<Span>,
    operation: Operation,
) {
    match scene.choose_reduction(Collective::Reduce, input.bytes, operation) {
        Algorithm::Hierarchy => hierarchy::reduce(plan, scene, root, input, home, operation),
        _ => _ = tree(plan, scene.seat, root, input, home),
    }
}

/// Returns where the root has the result, which is `home` if given. The order of operations does
/// not depend on the root. Cost: ⌈log₂ p⌉ rounds, each receiving and reducing n bytes.
pub(super) fn tree(plan: &mut Schedule, seat: Seat, root: u32, input: Span, home: Option<Span>) -> Span {
    let tree = Tree::new(seat, root);
    let higher = tree.children().filter(|(_, ranks)| ranks.start > seat.rank).count();
    let mut partial = Partial::new(input, home, higher);
    for (child, ranks) in tree.children().rev() {
        let inbox = partial.inbox(plan);
        plan.receive(child, inbox);
        plan.wait();
        partial.absorb(plan, seat.rank, ranks.start);
    }
    let sum = partial.finish(plan);
    if let Some(parent) = tree.parent {
        plan.send(parent, sum);
        plan.wait();
    }
    sum
}
