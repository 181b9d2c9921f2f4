//! One process's state, its lock, and the progress loop.
