//! Writes what the Makefile needs beside the Rust: `mpi.h` and each face's linker script.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use weft_abi_generator::{Abi, Result, Table, header, linking};

fn generate(table: &Path, output: &Path) -> Result<()> {
    let table = Table::load(table)?;
    let scripts = Abi::ALL.map(|abi| (format!("{}.ld", abi.name()), linking::script(&table, abi)));
    for (name, text) in scripts.into_iter().chain([("mpi.h".into(), header::generate(&table))]) {
        let path = output.join(name);
        fs::write(&path, text).map_err(|why| format!("cannot write {}: {why}", path.display()))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [table, output] => generate(table.as_ref(), output.as_ref()),
        _ => Err("usage: weft-abi-generator TABLE_DIRECTORY OUTPUT_DIRECTORY".into()),
    };
    outcome.inspect_err(|why| eprintln!("{why}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
