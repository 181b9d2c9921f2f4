//! Plans the collectives between neighbours in a topology.

use std::sync::Arc;

use weft_coll::algorithms::neighbours;
use weft_comm::Topology;

use super::arguments::{Data, Pieces, Planner, Side, Sizes};
use crate::{Result, error};

#[expect(clippy::missing_safety_doc, reason = "stated once, for the type")]
impl Planner<'_> {
    pub unsafe fn neighbour_allgather(&mut self, own: Data, all: Pieces) -> Result<()> {
        let (topology, rank) = (self.topology()?, self.seat.rank);
        let edges = topology.neighbours(rank)?;
        // Without a destination, the send buffer need not exist.
        let count = if edges.destinations.is_empty() { own.count.min(0) } else { own.count };
        // SAFETY: the caller vouches for the buffers.
        let (own, all) = unsafe {
            (
                self.bind(Side::Send, Data { count, ..own })?,
                self.bind_edges(Side::Receive, all, edges.sources)?,
            )
        };
        self.check_even_apart(&all)?;
        self.plan(|plan, _| neighbours::allgather(plan, rank, edges, own, all.blocks()));
        Ok(())
    }

    pub unsafe fn neighbour_alltoall(&mut self, send: Pieces, receive: Pieces) -> Result<()> {
        let (topology, rank) = (self.topology()?, self.seat.rank);
        let edges = topology.neighbours(rank)?;
        // SAFETY: the caller vouches for the buffers.
        let (input, output) = unsafe {
            let input = self.bind_edges(Side::Send, send, edges.destinations)?;
            (input, self.bind_edges(Side::Receive, receive, edges.sources)?)
        };
        self.check_even_apart(&output)?;
        self.plan(|plan, _| neighbours::alltoall(plan, rank, edges, input.blocks(), output.blocks()));
        Ok(())
    }

    fn topology(&self) -> Result<Arc<Topology>> {
        self.engine.comm(self.task.comm)?.share_topology().ok_or_else(|| {
            error!(Topology, "comm has no topology; MPI_Cart_create or MPI_Dist_graph_create makes one")
        })
    }

    /// What a list says about an edge to nobody is ignored.
    unsafe fn bind_edges(&mut self, side: Side, pieces: Pieces, edges: &[Option<u32>]) -> Result<Sizes> {
        let Pieces::Uneven(address, read) = pieces else {
            // SAFETY: the caller vouches for the buffer.
            return unsafe { self.bind_blocks(side, pieces, edges.len() as u32) };
        };
        let significant = |len| {
            let mut list = read(len)?;
            let unused = list.counts.iter_mut().zip(edges).filter(|(_, edge)| edge.is_none());
            unused.for_each(|(count, _)| *count = 0);
            Ok(list)
        };
        // SAFETY: the caller vouches for the buffer.
        unsafe { self.bind_blocks(side, Pieces::Uneven(address, &significant), edges.len() as u32) }
    }

    /// With displacements, one array often holds both a halo and what is sent.
    fn check_even_apart(&self, output: &Sizes) -> Result<()> {
        output.even().map_or(Ok(()), |_| self.check_apart(0))
    }
}
