//! The constructors: each checks its arguments and lowers them to blocks.

use std::sync::Arc;

use crate::bounds::{Span, narrow};
use crate::datatype::Block;
use crate::predefined::{Float, Format};
use crate::{Datatype, Predefined, Recipe, TypeError, Unit, Width, arrays};

impl Datatype {
    /// Runs a constructor.
    pub fn new(recipe: Recipe, width: Width) -> Result<Arc<Self>, TypeError> {
        let datatype = match &recipe {
            Recipe::Named(named) => return Ok(named.datatype().clone()),
            Recipe::Dup(old) => contiguous(1, old)?,
            Recipe::Contiguous { count, old } => contiguous(counted(*count, || "count".into())?, old)?,
            Recipe::Vector { count, length, stride, unit, old } => {
                let count = counted(*count, || "count".into())?;
                let row = contiguous(counted(*length, || "blocklength".into())?, old)?;
                let stride = if count > 1 { unit.bytes(*stride, old)? } else { 0 };
                Self::of(vec![Block { displacement: 0, count, stride, old: Arc::new(row) }], None)?
            }
            Recipe::Indexed { lengths, displacements, unit, old } => {
                listed(displacements, *unit, |i| Ok((length_at(lengths, i)?, old)))?
            }
            Recipe::IndexedBlock { length, displacements, unit, old } => {
                let length = counted(*length, || "blocklength".into())?;
                listed(displacements, *unit, |_| Ok((length, old)))?
            }
            Recipe::Struct { lengths, displacements, types } => {
                listed(displacements, Unit::Bytes, |i| Ok((length_at(lengths, i)?, &types[i])))?
            }
            Recipe::Subarray { slices, order, old } => arrays::subarray(slices, *order, old)?,
            Recipe::Darray { size, rank, axes, order, old } => {
                arrays::darray(*size, *rank, axes, *order, old)?
            }
            Recipe::Resized { lb, extent, old } => {
                let spacing = Span::new(*lb as i128, *lb as i128 + *extent as i128)?;
                Self::of(vec![Block::consecutive(0, 1, old)], Some(spacing))?
            }
            Recipe::F90Real { precision, range } => {
                contiguous(1, real_kind(*precision, *range)?.real.datatype())?
            }
            Recipe::F90Complex { precision, range } => {
                contiguous(1, real_kind(*precision, *range)?.complex.datatype())?
            }
            Recipe::F90Integer { range } => contiguous(1, integer_kind(*range)?.datatype())?,
            Recipe::ValueIndex { value, index } if value.pairs_with(*index) => Self::pair(*value, *index),
            Recipe::ValueIndex { value, index } => {
                let datatype = format!("pairs of {} and {}", value.name(), index.name());
                return Err(TypeError::Operation { op: crate::BuiltinOp::MinLoc, datatype });
            }
        };
        Ok(datatype.made_by(recipe, width))
    }
}

impl Unit {
    fn bytes(self, distance: i64, old: &Datatype) -> Result<isize, TypeError> {
        let scale = if self == Self::Extents { old.extent() } else { 1 };
        narrow(distance as i128 * scale as i128)
    }
}

fn counted(value: i64, argument: impl FnOnce() -> String) -> Result<usize, TypeError> {
    usize::try_from(value).map_err(|_| TypeError::NegativeCount { argument: argument(), value })
}

fn length_at(lengths: &[i64], i: usize) -> Result<usize, TypeError> {
    counted(lengths[i], || format!("array_of_blocklengths[{i}]"))
}

fn contiguous(count: usize, old: &Arc<Datatype>) -> Result<Datatype, TypeError> {
    Datatype::of(vec![Block::consecutive(0, count, old)], None)
}

/// One block at each displacement; `content` gives its length and type.
fn listed<'a>(
    displacements: &[i64],
    unit: Unit,
    content: impl Fn(usize) -> Result<(usize, &'a Arc<Datatype>), TypeError>,
) -> Result<Datatype, TypeError> {
    let mut blocks = Vec::with_capacity(displacements.len());
    for (i, &displacement) in displacements.iter().enumerate() {
        let (length, old) = content(i)?;
        if length > 0 {
            blocks.push(Block::consecutive(unit.bytes(displacement, old)?, length, old));
        }
    }
    Datatype::of(blocks, None)
}

/// A Fortran real kind, with its decimal precision and exponent range.
struct RealKind {
    precision: i32,
    range: i32,
    real: Predefined,
    complex: Predefined,
}

/// The kind that `selected_real_kind` chooses.
fn real_kind(precision: Option<i32>, range: Option<i32>) -> Result<RealKind, TypeError> {
    use Predefined::*;
    let extended = LongDouble.format() == Format::Real(self::Float::Extended);
    let kinds = [
        RealKind { precision: 6, range: 37, real: Real4, complex: Complex8 },
        RealKind { precision: 15, range: 307, real: Real8, complex: Complex16 },
        RealKind { precision: 18, range: 4931, real: LongDouble, complex: CLongDoubleComplex },
        RealKind { precision: 33, range: 4931, real: Real16, complex: Complex32 },
    ];
    if precision.is_none() && range.is_none() {
        return Err(TypeError::NoKind);
    }
    let (precision, range) = (precision.unwrap_or(0), range.unwrap_or(0));
    let mut offered = kinds.into_iter().filter(|kind| extended || kind.real != LongDouble);
    offered.find(|kind| precision <= kind.precision && range <= kind.range).ok_or_else(|| match precision {
        34.. => TypeError::argument("p", precision.into(), "at most 33"),
        _ => TypeError::argument("r", range.into(), "at most 4931"),
    })
}

/// The kind that `selected_int_kind` chooses.
fn integer_kind(range: i32) -> Result<Predefined, TypeError> {
    match range {
        ..=2 => Ok(Predefined::Integer1),
        3..=4 => Ok(Predefined::Integer2),
        5..=9 => Ok(Predefined::Integer4),
        10..=18 => Ok(Predefined::Integer8),
        19..=38 => Ok(Predefined::Integer16),
        _ => Err(TypeError::argument("r", range.into(), "at most 38")),
    }
}
