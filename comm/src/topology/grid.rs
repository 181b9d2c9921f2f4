//! Cartesian topologies.

use super::{TopologyError, checked_length};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub length: u32,
    pub is_periodic: bool,
    /// How far apart the ranks of two neighbours along it are.
    stride: u32,
}

impl Axis {
    pub fn coordinate(self, rank: u32) -> u32 {
        rank / self.stride % self.length
    }

    /// `None` beyond an end.
    fn wrap(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.length.into());
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as u32)
    }

    /// The ranks `distance` below and above.
    pub fn around(self, rank: u32, distance: i32) -> [Option<u32>; 2] {
        let (here, distance) = (self.coordinate(rank), i64::from(distance));
        let rank_at = |there| rank - here * self.stride + there * self.stride;
        [-distance, distance].map(|step| self.wrap(i64::from(here) + step).map(rank_at))
    }
}

/// Ranks run fastest along the last axis. Without axes it has one node; with one of length 0, none.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    axes: Box<[Axis]>,
    size: u32,
}

impl Grid {
    /// For a communicator with this many `ranks`.
    pub fn new(lengths: &[i32], periods: &[bool], ranks: u32) -> Result<Grid, TopologyError> {
        let axis = |(at, (&length, &is_periodic))| {
            Ok(Axis { length: checked_length(at, length)?, is_periodic, stride: 0 })
        };
        let grid = Grid::along(lengths.iter().zip(periods).enumerate().map(axis).collect::<Result<_, _>>()?);
        if grid.size > ranks { Err(TopologyError::TooLarge(ranks)) } else { Ok(grid) }
    }

    fn along(mut axes: Box<[Axis]>) -> Grid {
        let mut size = 1u32;
        for axis in axes.iter_mut().rev() {
            (axis.stride, size) = (size, size.saturating_mul(axis.length));
        }
        Grid { axes, size }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn axis(&self, direction: i32) -> Result<Axis, TopologyError> {
        let axis = usize::try_from(direction).ok().and_then(|at| self.axes.get(at));
        axis.copied().ok_or(TopologyError::Direction { direction, dimensions: self.axes.len() })
    }

    pub fn rank_at(&self, coordinates: &[i32]) -> Result<u32, TopologyError> {
        let part = |(at, (axis, &coordinate)): (usize, (&Axis, &i32))| {
            let wrapped = axis.wrap(coordinate.into());
            Ok(wrapped.ok_or(TopologyError::OffGrid { at, coordinate, length: axis.length })? * axis.stride)
        };
        self.axes.iter().zip(coordinates).enumerate().map(part).sum()
    }

    pub(super) fn neighbours(&self, rank: u32) -> impl Iterator<Item = Option<u32>> {
        self.axes.iter().flat_map(move |axis| axis.around(rank, 1))
    }

    /// The grid through `rank` along the axes that are `kept`, and the ranks that its nodes have in this one.
    pub fn slice(&self, rank: u32, kept: &[bool]) -> (Grid, Vec<u32>) {
        let axes: Box<[Axis]> =
            self.axes.iter().zip(kept).filter(|pair| *pair.1).map(|pair| *pair.0).collect();
        let corner = rank - axes.iter().map(|axis| axis.coordinate(rank) * axis.stride).sum::<u32>();
        let slice = Grid::along(axes.clone());
        let rank_of = |node| {
            let parts = slice.axes.iter().zip(&axes).map(|(new, old)| new.coordinate(node) * old.stride);
            corner + parts.sum::<u32>()
        };
        let ranks = (0..slice.size).map(rank_of).collect();
        (slice, ranks)
    }
}
