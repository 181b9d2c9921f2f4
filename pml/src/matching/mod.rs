//! Which receive takes which message. Neither side's cost depends on how many are waiting.

mod posted;
mod queues;
#[cfg(test)]
mod tests;
mod unexpected;

pub use posted::Posted;
pub use unexpected::Unexpected;

use crate::{ANY_SOURCE, ANY_TAG, Envelope};

/// Which of source and tag a receive leaves open, as two bits.
type Pattern = usize;

const EXACT: Pattern = 0;
const OPEN_SOURCE: Pattern = 1;
const OPEN_TAG: Pattern = 2;
const OPEN_BOTH: Pattern = OPEN_SOURCE | OPEN_TAG;
const PATTERNS: usize = 4;

#[inline(always)]
fn pattern_of(wanted: Envelope) -> Pattern {
    usize::from(wanted.source == ANY_SOURCE) * OPEN_SOURCE + usize::from(wanted.tag == ANY_TAG) * OPEN_TAG
}

/// The envelope of the receives with this pattern that would take `message`.
#[inline(always)]
fn widened(message: Envelope, pattern: Pattern) -> Envelope {
    let source = if pattern & OPEN_SOURCE == 0 { message.source } else { ANY_SOURCE };
    let tag = if pattern & OPEN_TAG == 0 { message.tag } else { ANY_TAG };
    Envelope { source, tag, ..message }
}
