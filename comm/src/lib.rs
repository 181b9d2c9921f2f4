//! Groups, communicators, attributes and info.

mod attributes;
mod group;
mod info;

pub use attributes::{Attribute, Attributes};
pub use group::{Group, GroupError, Likeness, Triplet};
pub use info::Info;
