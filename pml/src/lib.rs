//! Matching, eager and rendezvous protocols, flow control and requests.

mod envelope;
mod slab;

pub use envelope::{ANY_SOURCE, ANY_TAG, ContextId, Envelope};
pub use slab::{KEY_BITS, Key, Slab, SlabFull};
