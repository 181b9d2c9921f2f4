//! Arithmetic on each kind of number, as it lies in memory.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Float as _;
use rustc_apfloat::ieee;

/// What sums and products need. Integers take part as `Wrapping`, for C programs expect no trap.
pub(super) trait Number: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Number for T {}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T> {
    re: T,
    im: T,
}

impl<T: Number> Complex<T> {
    #[inline(always)]
    pub fn sum(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }

    #[inline(always)]
    pub fn product(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pair<V, I> {
    pub value: V,
    pub index: I,
}

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Pair<V, I> {
    /// This pair if its value `beats` the other's, or equals it at a lesser index.
    #[inline(always)]
    pub fn or(self, other: Self, beats: bool) -> Self {
        let wins = beats | ((self.value == other.value) & (self.index < other.index));
        Self {
            value: if wins { self.value } else { other.value },
            index: if wins { self.index } else { other.index },
        }
    }
}

/// A floating-point type of the processor's. Of two NaNs an instruction keeps the first, but the compiler
/// orders operands as it likes. So a NaN on the left meets a zero instead, and is always the one kept.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(transparent)]
pub(super) struct Native<F>(F);

macro_rules! native_arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<F: Number + PartialOrd + Default> $operator for Native<F> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let is_nan = self.0.partial_cmp(&self.0).is_none();
                Self(self.0.$method(if is_nan { F::default() } else { other.0 }))
            }
        }
    )*};
}

native_arithmetic!(Add add, Sub sub, Mul mul);

/// Declares a floating-point type that Rust lacks, as its bits, and compares it in software.
macro_rules! foreign_float {
    ($name:ident($bits:ty) as $soft:ty) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($bits);

        impl $name {
            /// Leaves out the padding, which may hold anything.
            fn soft(self) -> $soft {
                <$soft>::from_bits(u128::from(self.0) & (u128::MAX >> (128 - <$soft>::BITS)))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.soft() == other.soft()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.soft().partial_cmp(&other.soft())
            }
        }
    };
}

macro_rules! soft_arithmetic {
    ($name:ident) => {
        soft_arithmetic!($name: Add add, Sub sub, Mul mul);
    };
    ($name:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits() as _)
            }
        }
    )*};
}

foreign_float!(Half(u16) as ieee::Half);
foreign_float!(Extended(u128) as ieee::X87DoubleExtended);
foreign_float!(Quad(u128) as ieee::Quad);
soft_arithmetic!(Half);
soft_arithmetic!(Quad);
#[cfg(not(target_arch = "x86_64"))]
soft_arithmetic!(Extended);

#[cfg(target_arch = "x86_64")]
macro_rules! x87_arithmetic {
    ($($operator:ident $method:ident $instruction:literal),*) => {$(
        impl $operator for Extended {
            type Output = Self;

            #[inline]
            fn $method(mut self, other: Self) -> Self {
                // SAFETY: it reads ten bytes of each operand and writes ten of the first. The x87's stack
                // is empty before, as every register of it is declared clobbered, and empty after.
                unsafe {
                    std::arch::asm!(
                        "fld tbyte ptr [{right}]",
                        "fld tbyte ptr [{left}]",
                        concat!($instruction, " st, st(1)"),
                        "fstp tbyte ptr [{left}]",
                        "fstp st(0)",
                        left = in(reg) &raw mut self,
                        right = in(reg) &raw const other,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                self
            }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
x87_arithmetic!(Add add "fadd", Sub sub "fsub", Mul mul "fmul");
