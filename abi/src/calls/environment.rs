//! Starting, ending and asking about the environment.

use weft_engine::{Guard, Phase, Result};

use crate::constants::{MPI_SUBVERSION, MPI_VERSION};

pub fn initialized(mpi: &mut Guard) -> Result<bool> {
    Ok(mpi.phase() != Phase::Unstarted)
}

pub fn finalized(mpi: &mut Guard) -> Result<bool> {
    Ok(mpi.phase() == Phase::Finalized)
}

pub fn get_version(_: &mut Guard) -> Result<(i32, i32)> {
    Ok((MPI_VERSION, MPI_SUBVERSION))
}

pub fn get_library_version(_: &mut Guard) -> Result<String> {
    Ok(format!("Weft {}", env!("CARGO_PKG_VERSION")))
}

pub fn wtime() -> f64 {
    weft_os::clock::seconds()
}

pub fn wtick() -> f64 {
    weft_os::clock::resolution_seconds()
}

pub fn aint_add(base: i64, disp: i64) -> i64 {
    base.wrapping_add(disp)
}

pub fn aint_diff(addr1: i64, addr2: i64) -> i64 {
    addr1.wrapping_sub(addr2)
}
