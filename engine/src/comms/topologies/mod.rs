//! Communicators with topologies. Members keep their ranks.
//!
//! The creations take what the caller made of its arguments, error and all, so that a member with bad ones
//! leaves nobody waiting.

mod census;
mod distributed;

use std::sync::Arc;

use weft_comm::{Adjacency, Communicator, Graph, Grid, Topology, TopologyError};
use weft_pml::ContextId;

pub(super) use census::fingerprint;
pub use distributed::EdgeList;

use super::CommEntry;
use crate::{Class, CommId, Error, Guard, Result, error};

impl From<TopologyError> for Error {
    fn from(error: TopologyError) -> Error {
        let class = match error {
            TopologyError::NegativeLength { .. } | TopologyError::Indivisible(_) => Class::Dims,
            TopologyError::NoSuchNode { .. } => Class::Rank,
            TopologyError::OneWay(..) | TopologyError::UnpairedLoop { .. } => Class::Topology,
            _ => Class::Arg,
        };
        Error::new(class, error)
    }
}

impl CommEntry {
    pub fn grid(&self) -> Result<&Grid> {
        let Some(Topology::Grid { grid, .. }) = self.topology() else {
            return Err(error!(Topology, "comm has no Cartesian topology; MPI_Cart_create makes one"));
        };
        Ok(grid)
    }

    pub fn graph(&self) -> Result<&Graph> {
        let Some(Topology::Graph(graph)) = self.topology() else {
            return Err(error!(Topology, "comm has no graph topology; MPI_Graph_create makes one"));
        };
        Ok(graph)
    }

    pub fn adjacency(&self) -> Result<&Adjacency> {
        let Some(Topology::Distributed(adjacency)) = self.topology() else {
            return Err(error!(Topology, "comm has no distributed graph; MPI_Dist_graph_create makes one"));
        };
        Ok(adjacency)
    }
}

impl Guard<'_> {
    pub fn create_grid(&mut self, comm: CommId, grid: Result<Grid>) -> Result<CommId> {
        self.creating(|mpi| {
            let (context, grid) = mpi.census(comm, grid, |grid| fingerprint(grid), &mut Vec::new())?;
            mpi.add_first_ranks(comm, context, grid.size(), |rank| Topology::of_grid(grid, rank))
        })
    }

    pub fn create_graph(&mut self, comm: CommId, graph: Result<Graph>) -> Result<CommId> {
        self.creating(|mpi| {
            let print = |graph: &Graph| fingerprint((graph.index(), graph.edges()));
            let (context, graph) = mpi.census(comm, graph, print, &mut Vec::new())?;
            mpi.add_first_ranks(comm, context, graph.size(), |_| Topology::Graph(graph))
        })
    }

    /// Joins the members that differ only along the axes that are `kept`.
    pub fn slice_grid(&mut self, comm: CommId, kept: Result<Vec<bool>>) -> Result<CommId> {
        self.comm(comm)?.grid()?;
        let (_, kept) =
            self.creating(|mpi| mpi.census(comm, kept, |kept| fingerprint(kept), &mut Vec::new()))?;
        let parent = self.comm(comm)?;
        let (slice, ranks) = parent.grid()?.slice(parent.rank(), &kept);
        let rank = ranks.partition_point(|&other| other < parent.rank()) as u32;
        let group = Arc::new(ranks.iter().map(|&other| parent.local().process(other)).collect());
        let id = self.create_comm_among(comm, None, group, rank)?;
        self.comms.0[id].communicator.set_topology(Topology::of_grid(slice, rank));
        Ok(id)
    }

    /// Ranks from `size` on get the null communicator.
    fn add_first_ranks(
        &mut self,
        comm: CommId,
        context: ContextId,
        size: u32,
        topology: impl FnOnce(u32) -> Topology,
    ) -> Result<CommId> {
        let parent = self.comm(comm)?;
        let (all, rank) = (parent.local(), parent.rank());
        if rank >= size {
            return Ok(CommId::NULL);
        }
        let group = if size == all.size() {
            all.clone()
        } else {
            Arc::new(all.processes().take(size as usize).collect())
        };
        let mut communicator = Communicator::new(context, rank, group, None);
        communicator.set_topology(topology(rank));
        self.add_comm(comm, communicator)
    }
}
