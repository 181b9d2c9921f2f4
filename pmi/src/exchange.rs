//! How the processes of a job learn each other's addresses: one at a time, when they are needed.

use std::os::fd::BorrowedFd;

use serde::{Deserialize, Serialize};

use crate::PmiError;

/// The most that a process may publish.
pub const MAX_CARD_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum News {
    /// What the process with this index published. It comes once for each time that it was asked for.
    Card { index: u32, card: Vec<u8> },
    /// Every process of the job that has published has entered the fence, or left.
    FenceDone,
}

/// Nothing here waits for another process of the job.
pub trait Exchange: Send {
    /// At most once.
    fn publish(&mut self, card: &[u8]) -> Result<(), PmiError>;

    /// The answer comes when that process has published.
    fn ask(&mut self, index: u32) -> Result<(), PmiError>;

    fn enter_fence(&mut self) -> Result<(), PmiError>;

    fn poll(&mut self) -> Result<Option<News>, PmiError>;

    /// Readable when there is news.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}
