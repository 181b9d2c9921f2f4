//! Generates the entry points from the binding table and the bodies that exist.

use std::path::{Path, PathBuf};
use std::{env, fs};

use weft_abi_generator::Table;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=table");
    println!("cargo::rerun-if-changed=src/calls");
    let output = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    for (name, rust) in Table::load(Path::new("table"))?.rust(Path::new("src/calls"))? {
        fs::write(output.join(name), rust)?;
    }
    Ok(())
}
