//! Graphs of which every member knows the whole.

use std::sync::OnceLock;

use super::TopologyError;

#[derive(Debug)]
pub struct Graph {
    /// Where each node's edges end.
    ends: Box<[i32]>,
    /// None is `None`; they have the form that collectives take.
    edges: Box<[Option<u32>]>,
    /// An edge without a twin that goes back, once somebody has asked.
    one_way: OnceLock<Option<(u32, u32)>>,
}

impl Graph {
    /// How many edges go with `index`.
    pub fn count_edges(index: &[i32]) -> Result<usize, TopologyError> {
        let step = |before, (at, &total)| {
            if total < before { Err(TopologyError::FallingIndex { at, total, before }) } else { Ok(total) }
        };
        Ok(index.iter().enumerate().try_fold(0, step)? as usize)
    }

    /// For a communicator with this many `ranks`. There are as many edges as [`Graph::count_edges`] says.
    pub fn new(index: &[i32], edges: &[i32], ranks: u32) -> Result<Graph, TopologyError> {
        assert_eq!(Graph::count_edges(index)?, edges.len());
        let nodes = index.len();
        if nodes > ranks as usize {
            return Err(TopologyError::TooLarge(ranks));
        }
        let edge = |(at, &node)| match usize::try_from(node) {
            Ok(end) if end < nodes => Ok(Some(end as u32)),
            _ => Err(TopologyError::NoSuchNode { at, node, nodes }),
        };
        let edges = edges.iter().enumerate().map(edge).collect::<Result<_, _>>()?;
        Ok(Graph { ends: index.into(), edges, one_way: OnceLock::new() })
    }

    pub fn size(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn index(&self) -> &[i32] {
        &self.ends
    }

    pub fn edges(&self) -> &[Option<u32>] {
        &self.edges
    }

    pub fn neighbours(&self, node: u32) -> &[Option<u32>] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.edges[start as usize..self.ends[node as usize] as usize]
    }

    pub(super) fn check_symmetry(&self) -> Result<(), TopologyError> {
        let one_way = self.one_way.get_or_init(|| self.find_one_way());
        one_way.map_or(Ok(()), |(from, to)| Err(TopologyError::OneWay(from, to)))
    }

    fn find_one_way(&self) -> Option<(u32, u32)> {
        let leaving = |from| self.neighbours(from).iter().flatten().map(move |&to| (from, to));
        let mut forth = Vec::from_iter((0..self.size()).flat_map(leaving));
        let mut back = Vec::from_iter(forth.iter().map(|&(from, to)| (to, from)));
        forth.sort_unstable();
        back.sort_unstable();
        let (forth, back) = forth.into_iter().zip(back).find(|(forth, back)| forth != back)?;
        Some(if forth < back { forth } else { (back.1, back.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edge_without_a_twin_is_named() {
        let check = |index: &[i32], edges: &[i32]| Graph::new(index, edges, 2).unwrap().check_symmetry();
        assert_eq!(check(&[3, 5], &[1, 0, 1, 0, 0]), Ok(()));
        assert_eq!(check(&[2, 3], &[1, 1, 0]), Err(TopologyError::OneWay(0, 1)));
        assert_eq!(check(&[1, 3], &[1, 0, 0]), Err(TopologyError::OneWay(1, 0)));
    }
}
