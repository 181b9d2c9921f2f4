//! Graphs of which each member knows only its own edges.

use super::TopologyError;

/// The edges that arrive at a process, or those that leave it.
#[derive(Debug, Default)]
pub struct Edges {
    /// Their other ends.
    pub ranks: Vec<Option<u32>>,
    pub weights: Vec<u32>,
}

#[derive(Debug)]
pub struct Adjacency {
    sources: Edges,
    destinations: Edges,
    is_weighted: bool,
}

impl Adjacency {
    /// Those of the member with this rank.
    pub fn new(
        rank: u32,
        sources: Edges,
        destinations: Edges,
        is_weighted: bool,
    ) -> Result<Adjacency, TopologyError> {
        let loops = |edges: &Edges| edges.ranks.iter().filter(|&&other| other == Some(rank)).count();
        match (loops(&sources), loops(&destinations)) {
            (sources, destinations) if sources != destinations => {
                Err(TopologyError::UnpairedLoop { sources, destinations })
            }
            _ => Ok(Adjacency { sources, destinations, is_weighted }),
        }
    }

    pub fn sources(&self) -> &Edges {
        &self.sources
    }

    pub fn destinations(&self) -> &Edges {
        &self.destinations
    }

    pub fn is_weighted(&self) -> bool {
        self.is_weighted
    }
}
