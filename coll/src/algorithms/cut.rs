//! Vectors in parts. A function `offset` gives the start of each part, and for their number the end of the last.
//!
//! The number of parts never depends on a vector's length, so ranks that disagree about a count still send and
//! receive equally many messages.

use std::ops::Range;

use crate::Span;

/// Cuts between elements, into parts that differ by at most one element. The last is among the longest.
pub(super) fn evenly(bytes: usize, element_bytes: usize, parts: u32) -> impl Fn(u32) -> usize + Copy {
    let (elements, parts) = (bytes / element_bytes, parts as usize);
    let (each, left_over) = (elements / parts, elements % parts);
    move |part| (each * part as usize + left_over * part as usize / parts) * element_bytes
}

pub(super) fn parts(vector: Span, offset: impl Fn(u32) -> usize, parts: Range<u32>) -> Span {
    let start = offset(parts.start);
    vector.part(start, offset(parts.end) - start)
}

pub(super) fn part(vector: Span, offset: impl Fn(u32) -> usize, part: u32) -> Span {
    parts(vector, offset, part..part + 1)
}

/// How many pieces go through a pipeline of `depth` stages, so that filling it takes a fifth of the time.
pub(super) fn pipeline_pieces(depth: u32) -> u32 {
    4 * depth.max(1)
}
