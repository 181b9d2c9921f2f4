//! The ABI, and handles and statuses as Fortran holds them.

use weft_engine::{Guard, Result};

use crate::args::StatusSlot;

/// Between a handle and its integer, the entry point's conversions do all the work.
pub fn same<Id>(id: Id) -> Id {
    id
}

/// Every ABI lays a status out alike in C and in Fortran.
pub fn status_c2f(_: &mut Guard, from: StatusSlot, to: StatusSlot) -> Result<()> {
    to.copy_from(from)
}
