//! Arithmetic on any element, with the same result on the host and the device.
//!
//! Floats round once, to nearest even, and overflow as their [conversions](crate::Float) do.
//! Integers wrap. [`Array`](crate::Array) has the same operations, two `f16` or `bf16` at a time.
//!
//! ```
//! use falchion_core::{Element, fma};
//!
//! fn dot<T: Element>(a: &[T], b: &[T]) -> T {
//!     a.iter().zip(b).fold(T::default(), |sum, (&a, &b)| fma(a, b, sum))
//! }
//! assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0);
//! ```

mod complex;
mod instructions;
mod real;

use crate::{Element, Real};

mod sealed {
    #[derive(Clone, Copy)]
    pub enum Operation {
        Add,
        Subtract,
        Multiply,
        MultiplyAdd,
        Negate,
        Conjugate,
        Absolute,
        Minimum,
        Maximum,
    }

    /// An operation of fewer than three operands ignores the later ones.
    pub trait Arithmetic: Copy {
        fn operate_on_scalars(operation: Operation, a: Self, b: Self, c: Self) -> Self;

        #[inline(always)]
        fn operate_on_pairs(
            operation: Operation,
            a: [Self; 2],
            b: [Self; 2],
            c: [Self; 2],
        ) -> [Self; 2] {
            [
                Self::operate_on_scalars(operation, a[0], b[0], c[0]),
                Self::operate_on_scalars(operation, a[1], b[1], c[1]),
            ]
        }
    }
}

pub(crate) use sealed::{Arithmetic, Operation};

/// `a + b`.
#[inline(always)]
pub fn add<T: Element>(a: T, b: T) -> T {
    T::operate_on_scalars(Operation::Add, a, b, b)
}

/// `a - b`.
#[inline(always)]
pub fn sub<T: Element>(a: T, b: T) -> T {
    T::operate_on_scalars(Operation::Subtract, a, b, b)
}

/// `a * b`. Each part of a complex product is a multiplication and then a fused multiply-add.
#[inline(always)]
pub fn mul<T: Element>(a: T, b: T) -> T {
    T::operate_on_scalars(Operation::Multiply, a, b, b)
}

/// `a * b + c`, rounded once. Written with operators it would be two instructions and two roundings.
///
/// Each part of a complex result is two fused multiply-adds, the one with `a.re` first.
#[inline(always)]
pub fn fma<T: Element>(a: T, b: T, c: T) -> T {
    T::operate_on_scalars(Operation::MultiplyAdd, a, b, c)
}

/// `-a`.
#[inline(always)]
pub fn neg<T: Element>(a: T) -> T {
    T::operate_on_scalars(Operation::Negate, a, a, a)
}

/// The complex conjugate, which for a real type is `a`.
#[inline(always)]
pub fn conj<T: Element>(a: T) -> T {
    T::operate_on_scalars(Operation::Conjugate, a, a, a)
}

/// The absolute value.
#[inline(always)]
pub fn abs<T: Real>(a: T) -> T {
    T::operate_on_scalars(Operation::Absolute, a, a, a)
}

/// The smaller operand. A number wins over NaN, and −0 is below +0.
#[inline(always)]
pub fn min<T: Real>(a: T, b: T) -> T {
    T::operate_on_scalars(Operation::Minimum, a, b, b)
}

/// The larger operand. A number wins over NaN, and +0 is above −0.
#[inline(always)]
pub fn max<T: Real>(a: T, b: T) -> T {
    T::operate_on_scalars(Operation::Maximum, a, b, b)
}
