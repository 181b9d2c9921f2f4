//! What a finished operation reports, and the ranks and tags that have a meaning of their own.
//! The numbers are those of the standard ABI; the other faces translate.

pub use weft_pml::{ANY_SOURCE, ANY_TAG};

pub const PROC_NULL: i32 = -3;
pub const ROOT: i32 = -4;
pub const UNDEFINED: i32 = -32766;

/// The error of an operation travels beside its status, as most calls must leave that field alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

impl Status {
    pub const EMPTY: Status = Status { source: ANY_SOURCE, tag: ANY_TAG, bytes: 0, cancelled: false };
    pub const FROM_NOBODY: Status = Status { source: PROC_NULL, ..Status::EMPTY };
}
