//! Communicators.

use weft_engine::{CommId, Guard, Result};

pub fn comm_size(mpi: &mut Guard, comm: CommId) -> Result<i32> {
    Ok(mpi.comm(comm)?.size() as i32)
}

pub fn comm_rank(mpi: &mut Guard, comm: CommId) -> Result<i32> {
    Ok(mpi.comm(comm)?.rank() as i32)
}

pub fn comm_test_inter(mpi: &mut Guard, comm: CommId) -> Result<bool> {
    Ok(mpi.comm(comm)?.is_inter())
}
