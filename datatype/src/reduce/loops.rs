//! The loop for each operation and operand, written plainly so that the compiler vectorises it.

use std::mem::offset_of;
use std::num::Wrapping;
use std::ops::{BitAnd, BitOr, BitXor};
use std::slice;

use super::BuiltinOp::{self, *};
use super::numbers::{Complex, Extended, Half, Number, Quad};
use crate::datatype::Operand;
use crate::predefined::{Float, Format};

/// Combines `count` operands at `input` into those at `inout`. The arrays must be valid and apart.
pub(super) type Loop = unsafe fn(input: *const u8, inout: *mut u8, count: usize);

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

/// Takes slices, from which the compiler learns that the arrays are apart.
#[inline(always)]
fn combine<T: Copy>(input: &[Unaligned<T>], inout: &mut [Unaligned<T>], op: impl Fn(T, T) -> T) {
    for (left, right) in input.iter().zip(inout) {
        right.0 = op(left.0, right.0);
    }
}

/// The [`Loop`] that applies `$op` to operands of `$type`. Every loop over scalars is made here.
macro_rules! elementwise {
    ($type:ty, $op:expr) => {
        Some(|input, inout, count| {
            if count > 0 {
                // SAFETY: the contract of `Loop`; any address is aligned, and any bits are a number.
                let (input, inout) = unsafe {
                    (
                        slice::from_raw_parts(input.cast(), count),
                        slice::from_raw_parts_mut(inout.cast(), count),
                    )
                };
                combine::<$type>(input, inout, $op);
            }
        })
    };
}

/// Evaluates `$body` with `$T` standing for the Rust type of an integer or real `$format`.
macro_rules! with_type {
    ($format:expr, $T:ident, { $($pattern:pat => $type:ty),* }, $body:expr) => {
        match $format {
            $($pattern => {
                type $T = $type;
                $body
            })*
            _ => None,
        }
    };
    (integer $format:expr, $T:ident, $body:expr) => {
        with_type!($format, $T, {
            Format::Signed(1) => i8, Format::Signed(2) => i16, Format::Signed(4) => i32,
            Format::Signed(8) => i64, Format::Signed(16) => i128,
            Format::Unsigned(1) => u8, Format::Unsigned(2) => u16, Format::Unsigned(4) => u32,
            Format::Unsigned(8) => u64
        }, $body)
    };
    (real $format:expr, $T:ident, $body:expr) => {
        with_type!($format, $T, {
            Format::Real(Float::Half) => Half, Format::Real(Float::Single) => f32,
            Format::Real(Float::Double) => f64, Format::Real(Float::Extended) => Extended,
            Format::Real(Float::Quad) => Quad
        }, $body)
    };
}

/// The loop for `op`, if section 6.9.2 of the standard allows it. Like other MPIs, this also allows
/// logical operations on every integer.
pub(super) fn find(op: BuiltinOp, operand: Operand) -> Option<Loop> {
    match operand {
        Operand::Scalar(scalar) => match scalar.format() {
            format @ (Format::Signed(_) | Format::Unsigned(_)) => with_type!(integer format, T, {
                arithmetic::<Wrapping<T>>(op).or(bitwise::<T>(op)).or(logical::<T>(op))
            }),
            format @ Format::Real(_) => with_type!(real format, T, arithmetic::<T>(op)),
            Format::Complex(part) => with_type!(real Format::Real(part), T, complex::<T>(op)),
            Format::Logical(size) => with_type!(integer Format::Signed(size), T, logical::<T>(op)),
            Format::Bits => bitwise::<u8>(op),
            Format::Opaque(_) | Format::Pair(..) => None,
        },
        Operand::Pair(value, index) => match (value.format(), index.format()) {
            (Format::Real(Float::Single), Format::Real(Float::Single)) => located::<f32, f32>(op),
            (Format::Real(Float::Double), Format::Real(Float::Double)) => located::<f64, f64>(op),
            (value @ Format::Real(_), index) => with_type!(real value, V, indexed::<V>(op, index)),
            (value, index) => with_type!(integer value, V, indexed::<V>(op, index)),
        },
    }
}

fn arithmetic<T: Number + PartialOrd>(op: BuiltinOp) -> Option<Loop> {
    match op {
        Sum => elementwise!(T, |a, b| a + b),
        Prod => elementwise!(T, |a, b| a * b),
        Min => elementwise!(T, |a, b| if a < b { a } else { b }),
        Max => elementwise!(T, |a, b| if a > b { a } else { b }),
        _ => None,
    }
}

fn complex<T: Number>(op: BuiltinOp) -> Option<Loop> {
    match op {
        Sum => elementwise!(Complex<T>, Complex::sum),
        Prod => elementwise!(Complex<T>, Complex::product),
        _ => None,
    }
}

fn bitwise<T: Copy + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>>(
    op: BuiltinOp,
) -> Option<Loop> {
    match op {
        BuiltinOp::BitAnd => elementwise!(T, |a, b| a & b),
        BuiltinOp::BitOr => elementwise!(T, |a, b| a | b),
        BuiltinOp::BitXor => elementwise!(T, |a, b| a ^ b),
        _ => None,
    }
}

/// Anything but zero is true, and a true result is one.
fn logical<T: Copy + PartialEq + From<bool>>(op: BuiltinOp) -> Option<Loop> {
    #[inline(always)]
    fn truth<T: PartialEq + From<bool>>(value: T) -> bool {
        value != T::from(false)
    }
    match op {
        LogicalAnd => elementwise!(T, |a, b| T::from(truth(a) & truth(b))),
        LogicalOr => elementwise!(T, |a, b| T::from(truth(a) | truth(b))),
        LogicalXor => elementwise!(T, |a, b| T::from(truth(a) ^ truth(b))),
        _ => None,
    }
}

fn indexed<V: Copy + PartialOrd>(op: BuiltinOp, index: Format) -> Option<Loop> {
    with_type!(integer index, I, located::<V, I>(op))
}

fn located<V: Copy + PartialOrd, I: Copy + PartialOrd>(op: BuiltinOp) -> Option<Loop> {
    match op {
        MinLoc => Some(locate::<V, I, false>),
        MaxLoc => Some(locate::<V, I, true>),
        _ => None,
    }
}

/// Keeps the more extreme value, and of equal values the lesser index. It goes field by field, because a
/// pair's padding is not part of its data.
unsafe fn locate<V: Copy + PartialOrd, I: Copy + PartialOrd, const GREATEST: bool>(
    input: *const u8,
    inout: *mut u8,
    count: usize,
) {
    #[repr(C)]
    struct Pair<V, I>(V, I);
    for value_at in (0..count).map(|i| i * size_of::<Pair<V, I>>()) {
        let index_at = value_at + offset_of!(Pair<V, I>, 1);
        // SAFETY: the contract of `Loop`; these are the fields of one of the `count` pairs.
        unsafe {
            let read = |pairs: *const u8| {
                (
                    pairs.add(value_at).cast::<V>().read_unaligned(),
                    pairs.add(index_at).cast::<I>().read_unaligned(),
                )
            };
            let ((value, index), (held_value, held_index)) = (read(input), read(inout));
            let beats = if GREATEST { value > held_value } else { value < held_value };
            if beats || (value == held_value && index < held_index) {
                inout.add(value_at).cast::<V>().write_unaligned(value);
                inout.add(index_at).cast::<I>().write_unaligned(index);
            }
        }
    }
}
