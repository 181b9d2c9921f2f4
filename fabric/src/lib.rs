//! Bytes between two processes.
