//! Reduce-scatter, with equal blocks or not.

use super::{reduce, scatter};
use crate::{Operation, Peer, Scene, Schedule, Span};

/// `input` is the output area itself for a reduction in place. `offset` gives the start of each
/// rank's block in it, and for the size its end.
/// Cost: ⌈log₂ p⌉ rounds, each receiving and reducing n bytes, and then a scatter.
pub fn plan(
    plan: &mut Schedule,
    scene: Scene,
    input: Span,
    offset: impl Fn(u32) -> usize,
    _operation: Operation,
) {
    let seat = scene.seat;
    let home = (seat.rank == 0).then(|| plan.scratch(input.bytes));
    let mut sum = reduce::tree(plan, seat, 0, input, home);
    if seat.is_inter() && seat.rank == 0 {
        let theirs = plan.scratch(input.bytes);
        plan.swap(Peer::Remote(0), sum, theirs);
        sum = theirs;
    }
    let output = Span::output(offset(seat.rank + 1) - offset(seat.rank));
    scatter::tree(plan, seat, 0, sum, offset, Some(output));
}
