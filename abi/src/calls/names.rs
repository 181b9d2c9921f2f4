//! Publishing ports under names. No info key means anything here.

use weft_engine::{Guard, InfoId, Result, error};

use crate::constants::MPI_MAX_PORT_NAME;

pub fn publish_name(mpi: &mut Guard, service_name: &str, info: InfoId, port_name: &str) -> Result<()> {
    mpi.hints(info)?;
    // A lookup could return only a part of it.
    if port_name.len() >= MPI_MAX_PORT_NAME as usize {
        return Err(error!(Port, "port_name is longer than MPI_MAX_PORT_NAME; give one from MPI_Open_port"));
    }
    mpi.publish_name(service_name, port_name)
}

pub fn unpublish_name(mpi: &mut Guard, service_name: &str, info: InfoId, port_name: &str) -> Result<()> {
    mpi.hints(info)?;
    mpi.unpublish_name(service_name, port_name)
}

pub fn lookup_name(mpi: &mut Guard, service_name: &str, info: InfoId) -> Result<String> {
    mpi.hints(info)?;
    mpi.lookup_name(service_name)
}
