//! Finds the hand-written bodies: a `pub fn` at the top level of a file, named after its function.

use std::collections::HashMap;
use std::path::Path;

use crate::{Result, read_all};

/// Each body's name, and its module.
pub type Bodies = HashMap<String, String>;

pub fn find(directory: &Path) -> Result<Bodies> {
    let mut bodies = Bodies::new();
    for (path, text) in read_all(directory, "rs")? {
        let module = path.file_stem().unwrap_or_default().to_string_lossy();
        for line in text.lines() {
            let signature = line.strip_prefix("pub fn ").or(line.strip_prefix("pub unsafe fn "));
            let Some(name) = signature.and_then(|rest| rest.split(['(', '<']).next()) else { continue };
            if let Some(other) = bodies.insert(name.into(), module.to_string()) {
                return Err(format!("both {other}.rs and {module}.rs have a body named {name}"));
            }
        }
    }
    Ok(bodies)
}
