//! The loops, written plainly so that the compiler vectorises them, once for each instruction set.

use std::hint::black_box;
use std::mem::{MaybeUninit, offset_of};
use std::slice;

use super::numbers::Pair;

/// Combines two operands. The result's bits must not depend on the instructions that the compiler picks.
pub(super) trait Operation<T> {
    fn of(left: T, right: T) -> T;
}

/// One operation on arrays of `count` operands, which must be valid and apart, but need not be aligned.
#[derive(Debug)]
pub(super) struct Loops {
    pub in_place: unsafe fn(left: *const u8, right: *mut u8, count: usize),
    pub into: unsafe fn(left: *const u8, right: *const u8, out: *mut u8, count: usize),
}

/// Only [`Instructions::available`] makes one, so this processor has them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instructions(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Instructions {
    /// From the portable ones to the widest.
    pub fn available() -> impl DoubleEndedIterator<Item = Instructions> + Clone {
        let sets = [
            (Set::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx2, is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (
                Set::Avx512,
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl"),
            ),
        ];
        sets.into_iter().filter_map(|(set, is_here)| is_here.then_some(Instructions(set)))
    }

    pub fn widest() -> Instructions {
        Instructions::available().next_back().unwrap_or(Instructions(Set::Portable))
    }
}

/// A way to go through arrays of `T`.
pub(super) trait Walk<T>: Copy {
    fn loops<O: Operation<T>>(self) -> &'static Loops;
}

impl<T: Copy> Walk<T> for Instructions {
    fn loops<O: Operation<T>>(self) -> &'static Loops {
        match self.0 {
            Set::Portable => portable::loops::<T, O>(),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => avx2::loops::<T, O>(),
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => avx512::loops::<T, O>(),
        }
    }
}

/// For numbers that no vector instruction handles, so that their loops are compiled only once.
#[derive(Clone, Copy)]
pub(super) struct OneByOne;

impl<T: Copy> Walk<T> for OneByOne {
    fn loops<O: Operation<T>>(self) -> &'static Loops {
        portable::loops::<T, O>()
    }
}

/// For pairs that may have padding, which is not part of their data.
#[derive(Clone, Copy)]
pub(super) struct ByField;

impl<V: Copy, I: Copy> Walk<Pair<V, I>> for ByField {
    fn loops<O: Operation<Pair<V, I>>>(self) -> &'static Loops {
        &Loops {
            // SAFETY: the contract of `Loops`.
            in_place: |left, right, count| unsafe { by_field::<V, I, O>(left, right, right, count) },
            into: by_field::<V, I, O>,
        }
    }
}

/// # Safety
/// As for [`Loops`], but `out` may be `right`.
#[inline(never)]
unsafe fn by_field<V: Copy, I: Copy, O: Operation<Pair<V, I>>>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    count: usize,
) {
    // Hidden from the vectoriser, which would make hundreds of these loops several times as long.
    for value_at in (0..count).map(|i| black_box(i) * size_of::<Pair<V, I>>()) {
        let index_at = value_at + offset_of!(Pair<V, I>, index);
        // SAFETY: these are the fields of one of the `count` pairs.
        unsafe {
            let read = |pairs: *const u8| Pair {
                value: pairs.add(value_at).cast::<V>().read_unaligned(),
                index: pairs.add(index_at).cast::<I>().read_unaligned(),
            };
            let Pair { value, index } = O::of(read(left), read(right));
            out.add(value_at).cast::<V>().write_unaligned(value);
            out.add(index_at).cast::<I>().write_unaligned(index);
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

// These two take slices, from which the compiler learns that the arrays are apart.

#[inline(always)]
fn combine<T: Copy, O: Operation<T>>(left: &[Unaligned<T>], right: &mut [Unaligned<T>]) {
    for (left, right) in left.iter().zip(right) {
        right.0 = O::of(left.0, right.0);
    }
}

#[inline(always)]
fn combine_into<T: Copy, O: Operation<T>>(
    left: &[Unaligned<T>],
    right: &[Unaligned<T>],
    out: &mut [MaybeUninit<Unaligned<T>>],
) {
    for ((left, right), out) in left.iter().zip(right).zip(out) {
        out.write(Unaligned(O::of(left.0, right.0)));
    }
}

macro_rules! version {
    ($name:ident $($features:literal)?) => {
        mod $name {
            use super::*;

            pub fn loops<T: Copy, O: Operation<T>>() -> &'static Loops {
                &Loops { in_place: in_place::<T, O>, into: into::<T, O> }
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn in_place<T: Copy, O: Operation<T>>(left: *const u8, right: *mut u8, count: usize) {
                if count > 0 {
                    // SAFETY: the contract of `Loops`; any address is aligned, and any bits are a number.
                    unsafe {
                        combine::<T, O>(
                            slice::from_raw_parts(left.cast(), count),
                            slice::from_raw_parts_mut(right.cast(), count),
                        );
                    }
                }
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn into<T: Copy, O: Operation<T>>(
                left: *const u8,
                right: *const u8,
                out: *mut u8,
                count: usize,
            ) {
                if count > 0 {
                    // SAFETY: as above.
                    unsafe {
                        combine_into::<T, O>(
                            slice::from_raw_parts(left.cast(), count),
                            slice::from_raw_parts(right.cast(), count),
                            slice::from_raw_parts_mut(out.cast(), count),
                        );
                    }
                }
            }
        }
    };
}

version!(portable);
#[cfg(target_arch = "x86_64")]
version!(avx2 "avx2");
#[cfg(target_arch = "x86_64")]
version!(avx512 "avx512f,avx512bw,avx512dq,avx512vl");
