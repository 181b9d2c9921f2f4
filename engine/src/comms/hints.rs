//! The hints that a communicator keeps. Others are ignored, as the standard allows.

use weft_comm::Info;

use crate::{CommId, Engine, Result};

/// Promises that a program may make. All are false until it does.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

impl Engine {
    /// Hints that are not mentioned stay as they are.
    pub fn set_comm_hints(&mut self, comm: CommId, hints: &Info) -> Result<()> {
        let kept = &mut self.comm_mut(comm)?.info;
        for key in ASSERTIONS {
            if let Some(Ok(promised)) =
                hints.get(key).map(|value| value.trim().to_lowercase().parse::<bool>())
            {
                kept.set(key, promised.to_string());
            }
        }
        Ok(())
    }

    pub fn comm_hints(&self, comm: CommId) -> Result<Info> {
        let kept = &self.comm(comm)?.info;
        Ok(ASSERTIONS.into_iter().map(|key| (key, kept.get(key).unwrap_or("false"))).collect())
    }
}
