//! Writes the linker script of a face: which symbols it exports, and their `MPI_` names.

use crate::{Abi, Table};

/// Rust defines only the `PMPI_` names. Weft never calls either name itself, so a profiler that
/// defines `MPI_Send` sees the program's calls and no others.
pub fn script(table: &Table, abi: Abi) -> String {
    let aliases: String = table.forms().map(|form| format!("{0} = P{0};\n", form.name())).collect();
    let own = match abi {
        Abi::Standard => "",
        Abi::OpenMpi => " ompi_*; OMPI_*;",
    };
    format!("{aliases}VERSION {{ {{ global: MPI_*; PMPI_*; MPIX_*;{own} local: *; }}; }}\n")
}
