//! Frames and large transfers over libibverbs: InfiniBand and RoCE.

pub mod sys;

mod options;

pub use options::Options;
