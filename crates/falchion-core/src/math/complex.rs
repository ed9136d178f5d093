//! Complex arithmetic from real arithmetic.

use super::{Arithmetic, Operation, fma, mul, neg};
use crate::{Complex, Real};

impl<T: Real> Arithmetic for Complex<T> {
    #[inline(always)]
    fn operate_on_scalars(operation: Operation, a: Self, b: Self, c: Self) -> Self {
        // A product is `a.re * b + a.im * (i * b)`, and everything else works part by part.
        let plus_imaginary_product =
            |re, im| Self::new(fma(neg(a.im), b.im, re), fma(a.im, b.re, im));
        match operation {
            Operation::Multiply => plus_imaginary_product(mul(a.re, b.re), mul(a.re, b.im)),
            Operation::MultiplyAdd => {
                plus_imaginary_product(fma(a.re, b.re, c.re), fma(a.re, b.im, c.im))
            }
            Operation::Conjugate => Self::new(a.re, neg(a.im)),
            _ => Self::new(
                T::operate_on_scalars(operation, a.re, b.re, c.re),
                T::operate_on_scalars(operation, a.im, b.im, c.im),
            ),
        }
    }
}
