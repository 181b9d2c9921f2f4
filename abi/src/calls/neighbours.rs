//! The neighbourhood collectives have the parameters of the ordinary ones, and so share their bodies.

// Each method is unsafe as the planner's is.
#![allow(clippy::undocumented_unsafe_blocks)]

use weft_engine::{Data, Pieces, Planner, Result};

/// Whom an allgather or an all-to-all has blocks for.
pub trait Reach: Copy {
    const IS_NEIGHBOURS: bool;

    unsafe fn allgather(self, planner: &mut Planner, own: Data, all: Pieces) -> Result<()>;
    unsafe fn alltoall(self, planner: &mut Planner, send: Pieces, receive: Pieces) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Everybody;

impl Reach for Everybody {
    const IS_NEIGHBOURS: bool = false;

    #[inline(always)]
    unsafe fn allgather(self, planner: &mut Planner, own: Data, all: Pieces) -> Result<()> {
        unsafe { planner.allgather(own, all) }
    }

    #[inline(always)]
    unsafe fn alltoall(self, planner: &mut Planner, send: Pieces, receive: Pieces) -> Result<()> {
        unsafe { planner.alltoall(send, receive) }
    }
}

#[derive(Clone, Copy)]
pub struct Neighbours;

impl Reach for Neighbours {
    const IS_NEIGHBOURS: bool = true;

    unsafe fn allgather(self, planner: &mut Planner, own: Data, all: Pieces) -> Result<()> {
        unsafe { planner.neighbour_allgather(own, all) }
    }

    unsafe fn alltoall(self, planner: &mut Planner, send: Pieces, receive: Pieces) -> Result<()> {
        unsafe { planner.neighbour_alltoall(send, receive) }
    }
}
