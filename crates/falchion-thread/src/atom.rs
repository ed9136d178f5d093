//! The multiply-add instructions of one thread.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::dot::{self, Byte};
use falchion_core::typenum::{U2, U4};
use falchion_core::{Array, ConvertFrom, Element, GemmCoord, f16, fma};

/// A product of one row by one or a few columns, which one thread computes in one instruction or a few.
pub trait ThreadAtom: 'static {
    /// The elements of A.
    type ElementA: Element;
    /// The elements of B.
    type ElementB: Element;
    /// The elements of the result.
    type Sum: ConvertFrom<Self::Sum> + Pod;

    /// K elements of A.
    type A: Pod;
    /// K elements of B, or N of them if K is 1.
    type B: Pod;
    /// N accumulators.
    #[doc(alias = "accumulators")]
    type Sums: Pod;

    /// 1, N and K.
    const SHAPE: GemmCoord;

    /// `a · b + accumulators`.
    fn multiply_add(a: Self::A, b: Self::B, accumulators: Self::Sums) -> Self::Sums;
}

/// The fused multiply-add of a real or complex type, 1×1×1.
///
/// ```
/// use falchion_core::c32;
/// use falchion_thread::{Fma, ThreadAtom};
///
/// assert_eq!(Fma::multiply_add(c32::I, c32::I, c32::new(3.0, 1.0)), c32::new(2.0, 1.0));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Fma<T>(PhantomData<T>);

impl<T: ConvertFrom<T> + Pod> ThreadAtom for Fma<T> {
    type ElementA = T;
    type ElementB = T;
    type Sum = T;
    type A = T;
    type B = T;
    type Sums = T;

    const SHAPE: GemmCoord = GemmCoord::new(1, 1, 1);

    #[inline(always)]
    fn multiply_add(a: T, b: T, sum: T) -> T {
        fma(a, b, sum)
    }
}

/// Two fused multiply-adds of `f16` in one instruction, 1×2×1.
#[derive(Clone, Copy, Debug)]
pub struct PairedFma;

impl ThreadAtom for PairedFma {
    type ElementA = f16;
    type ElementB = f16;
    type Sum = f16;
    type A = f16;
    type B = Array<f16, U2>;
    type Sums = Array<f16, U2>;

    const SHAPE: GemmCoord = GemmCoord::new(1, 2, 1);

    #[inline(always)]
    fn multiply_add(a: f16, b: Self::B, accumulators: Self::Sums) -> Self::Sums {
        Array::splat(a).fma(b, accumulators)
    }
}

/// The dot product of four `i8` or `u8`, 1×1×4. The accumulator wraps on overflow.
#[derive(Clone, Copy, Debug)]
pub struct Dot<A, B = A>(PhantomData<(A, B)>);

impl<A: Byte, B: Byte> ThreadAtom for Dot<A, B> {
    type ElementA = A;
    type ElementB = B;
    type Sum = i32;
    type A = Array<A, U4>;
    type B = Array<B, U4>;
    type Sums = i32;

    const SHAPE: GemmCoord = GemmCoord::new(1, 1, 4);

    #[inline(always)]
    fn multiply_add(a: Self::A, b: Self::B, sum: i32) -> i32 {
        dot::multiply_add(a, b, sum)
    }
}
