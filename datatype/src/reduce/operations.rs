//! What each operation does, and to which operands it applies.

use std::num::Wrapping;
use std::ops::{BitAnd, BitOr, BitXor};

use super::BuiltinOp;
use super::loops::{ByField, Instructions, Loops, OneByOne, Operation, Walk};
use super::numbers::{Complex, Extended, Half, Native, Number, Pair, Quad};
use crate::datatype::Operand;
use crate::predefined::{Float, Format};

type Found = Option<&'static Loops>;

trait Bits:
    Copy + Eq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Anything but zero is true, and a true result is one.
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

impl<T: Copy + Eq + From<bool> + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Bits for T {}

/// Declares the operations on one kind of operand, and a function that finds their loops.
macro_rules! family {
    ($find:ident $generics:tt $type:ty { $($name:ident($a:ident, $b:ident) => $result:expr,)* }) => {
        mod $find {
            $(pub struct $name;)*
        }
        $(family!(@operation $find::$name, $generics, $type, $a, $b, $result);)*
        family!(@find $find, $generics, $type, $($name)*);
    };
    (@operation $name:ty, [$($generics:tt)*], $type:ty, $a:ident, $b:ident, $result:expr) => {
        impl<$($generics)*> Operation<$type> for $name {
            #[inline(always)]
            fn of($a: $type, $b: $type) -> $type {
                $result
            }
        }
    };
    (@find $find:ident, [$($generics:tt)*], $type:ty, $($name:ident)*) => {
        fn $find<$($generics)*>(op: BuiltinOp, walk: impl Walk<$type>) -> Found {
            match op {
                $(BuiltinOp::$name => Some(walk.loops::<$find::$name>()),)*
                _ => None,
            }
        }
    };
}

family!(arithmetic [T: Number] T {
    Sum(a, b) => a + b,
    Prod(a, b) => a * b,
});

family!(complex [T: Number] Complex<T> {
    Sum(a, b) => a.sum(b),
    Prod(a, b) => a.product(b),
});

family!(extreme [T: PartialOrd] T {
    Min(a, b) => if a < b { a } else { b },
    Max(a, b) => if a > b { a } else { b },
});

family!(bitwise [T: Bits] T {
    BitAnd(a, b) => a & b,
    BitOr(a, b) => a | b,
    BitXor(a, b) => a ^ b,
});

family!(logical [T: Bits] T {
    LogicalAnd(a, b) => T::from(a.is_true() & b.is_true()),
    LogicalOr(a, b) => T::from(a.is_true() | b.is_true()),
    LogicalXor(a, b) => T::from(a.is_true() ^ b.is_true()),
});

family!(located [V: Copy + PartialOrd, I: Copy + PartialOrd] Pair<V, I> {
    MinLoc(a, b) => a.or(b, a.value < b.value),
    MaxLoc(a, b) => a.or(b, a.value > b.value),
});

/// Evaluates `$body` with `$T` standing for the Rust type of `$format`, and `$walk` for the best way through
/// arrays of it. The type of an `unsigned` is told by its size.
macro_rules! with_type {
    ($format:expr, $T:ident, $walk:pat, { $($pattern:pat => $type:ty, $way:expr;)* }, $body:expr) => {
        match $format {
            $($pattern => {
                type $T = $type;
                let $walk = $way;
                $body
            })*
            _ => None,
        }
    };
    (unsigned $size:expr, $set:expr, |$T:ident, $walk:pat_param| $body:expr) => {
        with_type!($size, $T, $walk, {
            1 => u8, $set; 2 => u16, $set; 4 => u32, $set; 8 => u64, $set; 16 => u128, OneByOne;
        }, $body)
    };
    (integer $format:expr, $set:expr, |$T:ident, $walk:pat_param| $body:expr) => {
        with_type!($format, $T, $walk, {
            Format::Signed(1) => i8, $set; Format::Unsigned(1) => u8, $set;
            Format::Signed(2) => i16, $set; Format::Unsigned(2) => u16, $set;
            Format::Signed(4) => i32, $set; Format::Unsigned(4) => u32, $set;
            Format::Signed(8) => i64, $set; Format::Unsigned(8) => u64, $set;
            Format::Signed(16) => i128, OneByOne;
        }, $body)
    };
    (real $format:expr, $set:expr, |$T:ident, $walk:pat_param| $body:expr) => {
        with_type!($format, $T, $walk, {
            Format::Real(Float::Single) => Native<f32>, $set;
            Format::Real(Float::Double) => Native<f64>, $set;
            Format::Real(Float::Half) => Half, OneByOne;
            Format::Real(Float::Extended) => Extended, OneByOne;
            Format::Real(Float::Quad) => Quad, OneByOne;
        }, $body)
    };
}

/// The loops for `op`, if section 6.9.2 of the standard allows it. Like other MPIs, this also allows
/// logical operations on every integer.
pub(super) fn find(op: BuiltinOp, operand: Operand, set: Instructions) -> Found {
    match operand {
        Operand::Scalar(scalar) => on_scalars(op, scalar.format(), set),
        Operand::Pair(value, index) => on_pairs(op, value.format(), index.format(), set),
    }
}

fn on_scalars(op: BuiltinOp, format: Format, set: Instructions) -> Found {
    match format {
        // Only comparisons depend on the sign.
        Format::Signed(size) | Format::Unsigned(size) => with_type!(unsigned size, set, |T, walk| {
            arithmetic::<Wrapping<T>>(op, walk).or(bitwise::<T>(op, walk)).or(logical::<T>(op, walk))
        })
        .or(with_type!(integer format, set, |T, walk| extreme::<T>(op, walk))),
        Format::Real(_) => {
            with_type!(real format, set, |T, walk| arithmetic::<T>(op, walk).or(extreme::<T>(op, walk)))
        }
        Format::Complex(part) => with_type!(real Format::Real(part), set, |T, walk| complex::<T>(op, walk)),
        Format::Logical(size) => with_type!(unsigned size, set, |T, walk| logical::<T>(op, walk)),
        Format::Bits => bitwise::<u8>(op, set),
        Format::Opaque(_) => None,
        Format::Pair(value, index) => on_pairs(op, value.format(), index.format(), set),
    }
}

fn on_pairs(op: BuiltinOp, value: Format, index: Format, set: Instructions) -> Found {
    fn indexed<V: Copy + PartialOrd>(op: BuiltinOp, index: Format) -> Found {
        with_type!(integer index, (), |I, _| located::<V, I>(op, ByField))
    }
    const SINGLE: Format = Format::Real(Float::Single);
    const DOUBLE: Format = Format::Real(Float::Double);
    const INT: Format = Format::Signed(4);
    match (value, index) {
        // The named pairs that have no padding.
        (SINGLE, SINGLE) => located::<f32, f32>(op, set),
        (DOUBLE, DOUBLE) => located::<f64, f64>(op, set),
        (SINGLE, INT) => located::<f32, i32>(op, set),
        (INT, INT) => located::<i32, i32>(op, set),
        (Format::Real(_), _) => with_type!(real value, (), |V, _| indexed::<V>(op, index)),
        _ => with_type!(integer value, (), |V, _| indexed::<V>(op, index)),
    }
}
