//! The few primitives that threads and processes synchronise through. Built with `--cfg loom`,
//! each is replaced by a model, so that the code above it can be model-checked unchanged.

#[cfg(not(loom))]
mod linux;
#[cfg(loom)]
mod model;

#[cfg(not(loom))]
pub use linux::*;
#[cfg(loom)]
pub use model::*;

/// Keeps a value apart from its neighbours' cache lines, and from the lines prefetched with them.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
