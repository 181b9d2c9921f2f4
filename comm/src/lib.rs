//! Groups, communicators, attributes and info.

mod attributes;
mod communicator;
mod group;
mod info;

pub use attributes::{Attribute, Attributes};
pub use communicator::Communicator;
pub use group::{Group, GroupError, Likeness, Triplet};
pub use info::Info;
