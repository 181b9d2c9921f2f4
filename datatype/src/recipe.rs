//! The arguments that a datatype was made from, kept for `MPI_Type_get_envelope` and `_get_contents`.

use std::slice;
use std::sync::Arc;

use crate::{Datatype, Predefined};

/// What strides and displacements count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the old type.
    Extents,
    Bytes,
}

/// Whether a constructor was called in its large-count (`_c`) form, which changes its envelope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Int,
    Large,
}

/// Which index of an array varies fastest: the last in C, the first in Fortran.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    None,
    Block,
    Cyclic,
}

/// One dimension of a subarray.
#[derive(Debug, Clone, Copy)]
pub struct Slice {
    pub size: i64,
    pub subsize: i64,
    pub start: i64,
}

/// One dimension of a distributed array.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub size: i64,
    pub distribution: Distribution,
    /// Elements dealt to a process at a time, or `None` for the distribution's default.
    pub block: Option<i32>,
    pub processes: i32,
}

/// A constructor with its arguments. Lists within one recipe have the same length.
/// In the Fortran 90 recipes, `None` stands for `MPI_UNDEFINED`.
#[derive(Debug, Clone)]
pub enum Recipe {
    Named(Predefined),
    Dup(Arc<Datatype>),
    Contiguous { count: i64, old: Arc<Datatype> },
    Vector { count: i64, length: i64, stride: i64, unit: Unit, old: Arc<Datatype> },
    Indexed { lengths: Vec<i64>, displacements: Vec<i64>, unit: Unit, old: Arc<Datatype> },
    IndexedBlock { length: i64, displacements: Vec<i64>, unit: Unit, old: Arc<Datatype> },
    Struct { lengths: Vec<i64>, displacements: Vec<i64>, types: Vec<Arc<Datatype>> },
    Subarray { slices: Vec<Slice>, order: Order, old: Arc<Datatype> },
    Darray { size: i32, rank: i32, axes: Vec<Axis>, order: Order, old: Arc<Datatype> },
    Resized { lb: i64, extent: i64, old: Arc<Datatype> },
    F90Real { precision: Option<i32>, range: Option<i32> },
    F90Complex { precision: Option<i32>, range: Option<i32> },
    F90Integer { range: i32 },
    ValueIndex { value: Predefined, index: Predefined },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combiner {
    Named,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    F90Real,
    F90Complex,
    F90Integer,
    Resized,
    ValueIndex,
}

/// One number of a recipe. Those that an ABI spells as constants are left for it to translate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    /// An `int` in both forms of the constructor.
    Int(i32),
    /// An `int`, or an `MPI_Count` in the large form.
    Count(i64),
    /// An `MPI_Aint`, or an `MPI_Count` in the large form.
    Address(i64),
    Order(Order),
    Distribution(Distribution),
    /// `MPI_DISTRIBUTE_DFLT_DARG`.
    DefaultBlock,
    /// `MPI_UNDEFINED`.
    Undefined,
}

impl Unit {
    fn argument(self, distance: i64) -> Argument {
        match self {
            Self::Extents => Argument::Count(distance),
            Self::Bytes => Argument::Address(distance),
        }
    }
}

impl Recipe {
    pub fn combiner(&self) -> Combiner {
        match self {
            Self::Named(_) => Combiner::Named,
            Self::Dup(_) => Combiner::Dup,
            Self::Contiguous { .. } => Combiner::Contiguous,
            Self::Vector { unit: Unit::Extents, .. } => Combiner::Vector,
            Self::Vector { unit: Unit::Bytes, .. } => Combiner::Hvector,
            Self::Indexed { unit: Unit::Extents, .. } => Combiner::Indexed,
            Self::Indexed { unit: Unit::Bytes, .. } => Combiner::Hindexed,
            Self::IndexedBlock { unit: Unit::Extents, .. } => Combiner::IndexedBlock,
            Self::IndexedBlock { unit: Unit::Bytes, .. } => Combiner::HindexedBlock,
            Self::Struct { .. } => Combiner::Struct,
            Self::Subarray { .. } => Combiner::Subarray,
            Self::Darray { .. } => Combiner::Darray,
            Self::Resized { .. } => Combiner::Resized,
            Self::F90Real { .. } => Combiner::F90Real,
            Self::F90Complex { .. } => Combiner::F90Complex,
            Self::F90Integer { .. } => Combiner::F90Integer,
            Self::ValueIndex { .. } => Combiner::ValueIndex,
        }
    }

    /// The datatypes among the arguments.
    pub fn datatypes(&self) -> Vec<&Arc<Datatype>> {
        let held = match self {
            Self::Dup(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::Indexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. }
            | Self::Resized { old, .. } => slice::from_ref(old),
            Self::Struct { types, .. } => types,
            Self::ValueIndex { value, index } => return vec![value.datatype(), index.datatype()],
            Self::Named(_) | Self::F90Real { .. } | Self::F90Complex { .. } | Self::F90Integer { .. } => &[],
        };
        held.iter().collect()
    }

    /// The other arguments, in the order of the constructor's parameters.
    pub fn arguments(&self) -> Vec<Argument> {
        use Argument::{Address, Count, Int};
        let list = |lengths: &[i64], displacements: &[i64], unit: Unit| {
            let mut all = vec![Count(displacements.len() as i64)];
            all.extend(lengths.iter().copied().map(Count));
            all.extend(displacements.iter().map(|&displacement| unit.argument(displacement)));
            all
        };
        match self {
            Self::Named(_) | Self::Dup(_) | Self::ValueIndex { .. } => Vec::new(),
            Self::Contiguous { count, .. } => vec![Count(*count)],
            Self::Vector { count, length, stride, unit, .. } => {
                vec![Count(*count), Count(*length), unit.argument(*stride)]
            }
            Self::Indexed { lengths, displacements, unit, .. } => list(lengths, displacements, *unit),
            Self::IndexedBlock { length, displacements, unit, .. } => list(&[*length], displacements, *unit),
            Self::Struct { lengths, displacements, .. } => list(lengths, displacements, Unit::Bytes),
            Self::Subarray { slices, order, .. } => {
                let mut all = vec![Int(slices.len() as i32)];
                all.extend(slices.iter().map(|slice| Count(slice.size)));
                all.extend(slices.iter().map(|slice| Count(slice.subsize)));
                all.extend(slices.iter().map(|slice| Count(slice.start)));
                all.push(Argument::Order(*order));
                all
            }
            Self::Darray { size, rank, axes, order, .. } => {
                let mut all = vec![Int(*size), Int(*rank), Int(axes.len() as i32)];
                all.extend(axes.iter().map(|axis| Count(axis.size)));
                all.extend(axes.iter().map(|axis| Argument::Distribution(axis.distribution)));
                all.extend(axes.iter().map(|axis| axis.block.map_or(Argument::DefaultBlock, Int)));
                all.extend(axes.iter().map(|axis| Int(axis.processes)));
                all.push(Argument::Order(*order));
                all
            }
            Self::Resized { lb, extent, .. } => vec![Address(*lb), Address(*extent)],
            Self::F90Real { precision, range } | Self::F90Complex { precision, range } => {
                [precision, range].map(|number| number.map_or(Argument::Undefined, Int)).into()
            }
            Self::F90Integer { range } => vec![Int(*range)],
        }
    }
}
