//! Groups, communicators, attributes and info.

mod group;

pub use group::{Group, GroupError, Likeness, Triplet};
