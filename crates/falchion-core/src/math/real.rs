//! Real arithmetic: by an instruction if there is one, else portably.

use super::Operation::{self, *};
use super::{Arithmetic, instructions};
use crate::ElementType::F32;
use crate::encoding::{Encoding, retype};
use crate::{ConvertFrom, FloatFormat, Real};

macro_rules! arithmetic {
    ($variant:ident, $type:ty, Complex, $($rest:tt)*) => {};
    ($variant:ident, $type:ty, $($rest:tt)*) => {
        impl Arithmetic for $type {
            #[inline(always)]
            fn operate_on_scalars(operation: Operation, a: Self, b: Self, c: Self) -> Self {
                scalar(operation, a, b, c)
            }

            #[inline(always)]
            fn operate_on_pairs(
                operation: Operation,
                a: [Self; 2],
                b: [Self; 2],
                c: [Self; 2],
            ) -> [Self; 2] {
                match instructions::paired(operation, a, b, c) {
                    Some(pair) => pair,
                    None => {
                        [scalar(operation, a[0], b[0], c[0]), scalar(operation, a[1], b[1], c[1])]
                    }
                }
            }
        }
    };
}

crate::for_each_element!(arithmetic);

#[inline(always)]
fn scalar<T: Real>(operation: Operation, a: T, b: T, c: T) -> T {
    match (instructions::scalar(operation, a, b, c), T::ENCODING) {
        (Some(result), _) => result,
        (None, Encoding::Float(format)) => float(operation, format, a, b, c),
        (None, Encoding::Integer { .. }) => {
            let (a, b, c) = (a.to_code() as i64, b.to_code() as i64, c.to_code() as i64);
            T::from_code(integer(operation, a, b, c) as u64)
        }
    }
}

#[inline(always)]
fn integer(operation: Operation, a: i64, b: i64, c: i64) -> i64 {
    match operation {
        Add => a + b,
        Subtract => a - b,
        Multiply => a.wrapping_mul(b),
        MultiplyAdd => a.wrapping_mul(b).wrapping_add(c),
        Negate => -a,
        Conjugate => a,
        Absolute => a.abs(),
        Minimum => a.min(b),
        Maximum => a.max(b),
    }
}

/// An unoptimised build would copy every arm into each use, so only the device forces it inline.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline)]
fn float<T: Real>(operation: Operation, format: FloatFormat, a: T, b: T, c: T) -> T {
    let single = retype::<T, f32>;
    let double = f64::convert_from;
    match (operation, T::TYPE) {
        (Add, F32) => retype(single(a) + single(b)),
        (Subtract, F32) => retype(single(a) - single(b)),
        (Multiply, F32) => retype(single(a) * single(b)),
        // An `f64` has over twice the bits of a narrower type, so its rounding leaves no trace.
        (Add, _) => T::convert_from(double(a) + double(b)),
        (Subtract, _) => T::convert_from(double(a) - double(b)),
        (Multiply, _) => T::convert_from(double(a) * double(b)),
        #[cfg(not(target_arch = "nvptx64"))]
        (MultiplyAdd, F32) => retype(libm::fmaf(single(a), single(b), single(c))),
        #[cfg(not(target_arch = "nvptx64"))]
        (MultiplyAdd, crate::ElementType::F64) => {
            retype(libm::fma(double(a), double(b), double(c)))
        }
        (MultiplyAdd, _) => T::convert_from(sum_rounded_to_odd(double(a) * double(b), double(c))),
        (Negate, _) => T::from_code(a.to_code() ^ format.sign_bit()),
        (Absolute, _) => T::from_code(a.to_code() & !format.sign_bit()),
        (Conjugate, _) => a,
        (Minimum, _) if is_minimum(double(a), double(b)) => a,
        (Maximum, _) if is_minimum(-double(a), -double(b)) => a,
        (Minimum | Maximum, _) => b,
    }
}

/// Whether `a` is the minimum of the two, where NaN loses and −0 is below +0.
#[inline(always)]
fn is_minimum(a: f64, b: f64) -> bool {
    a < b || b.is_nan() || (a == b && a.is_sign_negative())
}

/// `a + b`, or its odd neighbour if it is inexact, so that rounding it again to a narrower type
/// gives what rounding the exact sum would.
#[inline(always)]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    if !sum.is_finite() || error == 0.0 {
        return sum;
    }
    let overshot = (error < 0.0) != (sum < 0.0);
    f64::from_bits((sum.to_bits() - u64::from(overshot)) | 1)
}
