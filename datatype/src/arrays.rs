//! Subarrays and distributed arrays, built from the fastest dimension outwards.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::bounds::{Span, narrow};
use crate::datatype::Block;
use crate::{Axis, Datatype, Distribution, Order, Slice, TypeError};

/// The indices taken from a dimension of `size`: `length` of them from `start`, and again every `period`.
struct Selection {
    size: i128,
    start: i128,
    length: i128,
    period: i128,
}

impl Selection {
    /// Selects among copies of `inner`. The result spans the whole dimension.
    fn apply(&self, inner: &Arc<Datatype>) -> Result<Datatype, TypeError> {
        let Self { size, start, length, period } = *self;
        let bytes = |index: i128| narrow(index.min(size) * inner.extent() as i128);
        let mut blocks = Vec::new();
        let mut next = start;
        if length > 0 && start + length <= size {
            let count = (size - start - length) / period + 1;
            let row = Arc::new(Datatype::of(vec![Block::consecutive(0, length as usize, inner)], None)?);
            blocks.push(Block {
                displacement: bytes(start)?,
                count: count as usize,
                stride: bytes(period)?,
                old: row,
            });
            next += count * period;
        }
        if length > 0 && next < size {
            blocks.push(Block::consecutive(bytes(next)?, (size - next) as usize, inner));
        }
        Datatype::of(blocks, Some(Span::new(0, bytes(size)? as i128)?))
    }
}

fn nest(mut selections: Vec<Selection>, order: Order, old: &Arc<Datatype>) -> Result<Datatype, TypeError> {
    if order == Order::C {
        selections.reverse();
    }
    let (slowest, faster) =
        selections.split_last().ok_or_else(|| TypeError::argument("ndims", 0, "at least 1"))?;
    let inner =
        faster.iter().try_fold(old.clone(), |inner, selection| selection.apply(&inner).map(Arc::new))?;
    slowest.apply(&inner)
}

/// Checks entry `i` of the array called `name`.
fn within(name: &str, i: usize, value: i64, allowed: RangeInclusive<i64>) -> Result<i128, TypeError> {
    if allowed.contains(&value) {
        return Ok(value.into());
    }
    let expected = match allowed.into_inner() {
        (least, i64::MAX) => format!("at least {least}"),
        (least, most) => format!("from {least} to {most}"),
    };
    Err(TypeError::argument(format!("array_of_{name}[{i}]"), value, expected))
}

pub(crate) fn subarray(slices: &[Slice], order: Order, old: &Arc<Datatype>) -> Result<Datatype, TypeError> {
    let select = |(i, slice): (usize, &Slice)| {
        let size = within("sizes", i, slice.size, 0..=i64::MAX)?;
        let length = within("subsizes", i, slice.subsize, 0..=slice.size)?;
        let start = within("starts", i, slice.start, 0..=slice.size - slice.subsize)?;
        Ok(Selection { size, start, length, period: size })
    };
    nest(slices.iter().enumerate().map(select).collect::<Result<_, _>>()?, order, old)
}

pub(crate) fn darray(
    processes: i32,
    rank: i32,
    axes: &[Axis],
    order: Order,
    old: &Arc<Datatype>,
) -> Result<Datatype, TypeError> {
    if processes < 1 {
        return Err(TypeError::argument("size", processes.into(), "at least 1"));
    }
    if !(0..processes).contains(&rank) {
        return Err(TypeError::argument("rank", rank.into(), format!("from 0 to {}", processes - 1)));
    }
    // The grid of processes is in row-major order, whatever the order of the array.
    let mut grid = 1i128;
    let mut selections = Vec::with_capacity(axes.len());
    for (i, axis) in axes.iter().enumerate().rev() {
        let size = within("gsizes", i, axis.size, 0..=i64::MAX)?;
        let sharers = within("psizes", i, axis.processes.into(), 1..=i64::MAX)?;
        let even_share = (size + sharers - 1) / sharers;
        let length = match (axis.distribution, axis.block) {
            (Distribution::None, _) => size,
            (Distribution::Block, None) => even_share,
            (Distribution::Block, Some(block)) => {
                within("dargs", i, block.into(), even_share as i64..=i64::MAX)?
            }
            (Distribution::Cyclic, block) => within("dargs", i, block.unwrap_or(1).into(), 1..=i64::MAX)?,
        };
        let coordinate = i128::from(rank) / grid % sharers;
        grid = grid.saturating_mul(sharers);
        selections.push(Selection { size, start: coordinate * length, length, period: sharers * length });
    }
    if grid != processes.into() && !axes.is_empty() {
        let expected = format!("the product of array_of_psizes, {grid}");
        return Err(TypeError::argument("size", processes.into(), expected));
    }
    selections.reverse();
    nest(selections, order, old)
}
