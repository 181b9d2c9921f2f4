//! Scan and exscan, which only intracommunicators have.

use super::partial::Partial;
use crate::{Peer, Schedule, Seat, Span};

/// `input` is the output area itself for a scan in place.
pub fn inclusive(plan: &mut Schedule, seat: Seat, input: Span) {
    doubling(plan, seat, 0, input);
}

/// Shifts the inputs up by a rank, and scans those. Rank 0's output is left alone.
pub fn exclusive(plan: &mut Schedule, seat: Seat, input: Span) {
    if seat.rank + 1 < seat.size {
        plan.send(Peer::Local(seat.rank + 1), input);
    }
    if seat.rank > 0 {
        let output = Span::output(input.bytes);
        let shifted = if input == output { plan.scratch(input.bytes) } else { output };
        plan.receive(Peer::Local(seat.rank - 1), shifted);
        plan.wait();
        doubling(plan, seat, 1, shifted);
    }
}

/// Among the ranks from `first` on. Cost: ⌈log₂ p⌉ rounds, each passing on and reducing n bytes.
fn doubling(plan: &mut Schedule, seat: Seat, first: u32, input: Span) {
    let mut partial = Partial::new(input, Some(Span::output(input.bytes)), 0);
    for distance in seat.doubling_distances() {
        if seat.rank + distance < seat.size {
            plan.send(Peer::Local(seat.rank + distance), partial.value());
        }
        if seat.rank >= first + distance {
            partial.receive(plan, seat.rank - distance);
            partial.absorb(plan, seat.rank, seat.rank - distance);
        }
    }
    partial.finish(plan);
}
