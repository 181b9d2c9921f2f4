//! The built-in reduction operations.

mod loops;
mod numbers;

use std::sync::Arc;

use crate::datatype::Operand;
use crate::{Buffer, Datatype, Predefined, TypeError};
use loops::Loop;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum BuiltinOp {
    Sum,
    Min,
    Max,
    Prod,
    BitAnd,
    BitOr,
    BitXor,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    MinLoc,
    MaxLoc,
    Replace,
    NoOp,
}

impl BuiltinOp {
    /// In the order of their numbers.
    pub const ALL: [Self; 14] = {
        use BuiltinOp::*;
        [
            Sum, Min, Max, Prod, BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, MinLoc, MaxLoc,
            Replace, NoOp,
        ]
    };

    /// The name in `mpi.h`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sum => "MPI_SUM",
            Self::Min => "MPI_MIN",
            Self::Max => "MPI_MAX",
            Self::Prod => "MPI_PROD",
            Self::BitAnd => "MPI_BAND",
            Self::BitOr => "MPI_BOR",
            Self::BitXor => "MPI_BXOR",
            Self::LogicalAnd => "MPI_LAND",
            Self::LogicalOr => "MPI_LOR",
            Self::LogicalXor => "MPI_LXOR",
            Self::MinLoc => "MPI_MINLOC",
            Self::MaxLoc => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        }
    }
}

impl Predefined {
    /// Whether `MPI_MINLOC` and `MPI_MAXLOC` can work on values of this type with such an `index`.
    pub fn pairs_with(self, index: Self) -> bool {
        loops::find(BuiltinOp::MinLoc, Operand::Pair(self, index)).is_some()
    }
}

/// One operation on one datatype. Cloning one for a predefined type costs no atomic.
#[derive(Debug, Clone)]
pub struct Kernel(Method);

#[derive(Debug, Clone)]
enum Method {
    Nothing,
    Replace(Arc<Datatype>),
    /// Copies of the datatype form one array, with `operands` in each copy, from `offset` on.
    Array {
        combine: Loop,
        offset: isize,
        operands: usize,
    },
    /// The arrays within `datatype`, of operands that have `size` bytes of data each.
    Scattered {
        combine: Loop,
        size: usize,
        datatype: Arc<Datatype>,
    },
}

impl Kernel {
    /// The kernel for a predefined type, or for a derived type that is made of just one.
    pub fn find(op: BuiltinOp, datatype: &Arc<Datatype>) -> Result<Self, TypeError> {
        if op == BuiltinOp::NoOp || datatype.size() == 0 {
            return Ok(Self(Method::Nothing));
        }
        if op == BuiltinOp::Replace {
            return Ok(Self(Method::Replace(datatype.clone())));
        }
        let refuse = |datatype: String| TypeError::Operation { op, datatype };
        let operand = datatype.operand().ok_or_else(|| refuse("a mixture of predefined types".into()))?;
        let combine = loops::find(op, operand).ok_or_else(|| match operand {
            Operand::Scalar(scalar) => refuse(scalar.name().into()),
            Operand::Pair(value, index) => refuse(format!("pairs of {} and {}", value.name(), index.name())),
        })?;
        let size = match operand {
            Operand::Scalar(scalar) => scalar.size(),
            Operand::Pair(value, index) => value.size() + index.size(),
        };
        let is_dense =
            || matches!(operand, Operand::Scalar(_)) && datatype.compiled().dense_copies == usize::MAX;
        Ok(Self(if datatype.named().is_some() {
            Method::Array { combine, offset: 0, operands: 1 }
        } else if is_dense() {
            Method::Array { combine, offset: datatype.true_lb(), operands: datatype.size() / size }
        } else {
            Method::Scattered { combine, size, datatype: datatype.clone() }
        }))
    }

    /// Sets `inout[i]` to `input[i] op inout[i]` for `count` copies of the datatype, which both sides
    /// hold in its own layout, as for a user's function. Neither need be aligned; gaps are not touched.
    ///
    /// # Safety
    /// That data must be readable at `input` and writable at `inout`, and the two must not overlap.
    #[inline]
    pub unsafe fn apply(&self, input: *const u8, inout: *mut u8, count: usize) {
        // SAFETY: each arm touches only the type map of `count` copies.
        unsafe {
            match &self.0 {
                Method::Nothing => {}
                Method::Array { combine, offset, operands } => {
                    combine(input.wrapping_offset(*offset), inout.wrapping_offset(*offset), count * operands);
                }
                Method::Replace(datatype) => {
                    let source = Buffer::typed(input.cast_mut(), count, datatype);
                    Buffer::typed(inout, count, datatype).copy_from(&source, source.len());
                }
                Method::Scattered { combine, size, datatype } => datatype.for_each_array(
                    count,
                    |inner| inner.size() == *size && inner.blocks().len() != 1,
                    |_, at, count| combine(input.wrapping_offset(at), inout.wrapping_offset(at), count),
                ),
            }
        }
    }
}
