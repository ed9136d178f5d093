//! The ways to combine two values.

use falchion_core::ElementType::{F32, S32, U32};
use falchion_core::{ConvertFrom, Element, Real, Rounding, Saturation, math};

/// A way to combine values of type `T`, which should be associative apart from rounding.
///
/// Fragments, warps and blocks keep their values in order, so it need not be commutative for them.
///
/// ```
/// use falchion_core::{Array, typenum::U3};
/// use falchion_reduction::{Operation, fragment};
///
/// #[derive(Clone, Copy)]
/// struct Product;
///
/// impl Operation<f32> for Product {
///     fn identity(self) -> f32 {
///         1.0
///     }
///
///     fn combine(self, earlier: f32, later: f32) -> f32 {
///         earlier * later
///     }
/// }
///
/// assert_eq!(fragment::reduce(Product, Array::<f32, U3>::from([2.0, 3.0, 4.0])), 24.0);
/// ```
pub trait Operation<T>: Copy {
    /// Whether the operation is the sum of `f32`, which memory can do itself.
    #[doc(hidden)]
    const ADDS_F32: bool = false;

    /// The result of no values, which changes no value that it is combined with.
    fn identity(self) -> T;

    /// The result of two values.
    fn combine(self, earlier: T, later: T) -> T;
}

/// Adds as [`math::add`] does: a NaN makes the result NaN, and integers wrap. The identity is +0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum;

/// Keeps the larger value as [`math::max`] does: a number wins over NaN, and +0 over −0.
///
/// The identity is −∞, or the lowest value of a type that has no infinity. Values that are all NaN
/// give the identity in a reduction that starts from it, and NaN in a warp or a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Max;

/// Keeps the smaller value as [`math::min`] does: a number wins over NaN, and −0 over +0.
///
/// The identity is +∞, or the highest value of a type that has no infinity. Values that are all NaN
/// give the identity in a reduction that starts from it, and NaN in a warp or a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Min;

impl<T: Element> Operation<T> for Sum {
    const ADDS_F32: bool = matches!(T::TYPE, F32);

    #[inline(always)]
    fn identity(self) -> T {
        T::default()
    }

    #[inline(always)]
    fn combine(self, earlier: T, later: T) -> T {
        math::add(earlier, later)
    }
}

impl<T: Real> Operation<T> for Max {
    #[inline(always)]
    fn identity(self) -> T {
        nearest_to(f32::NEG_INFINITY)
    }

    #[inline(always)]
    fn combine(self, earlier: T, later: T) -> T {
        match T::TYPE {
            // `math` compares integers in 64 bits, which long chains of these do not shake off.
            S32 | U32 if later > earlier => later,
            S32 | U32 => earlier,
            _ => math::max(earlier, later),
        }
    }
}

impl<T: Real> Operation<T> for Min {
    #[inline(always)]
    fn identity(self) -> T {
        nearest_to(f32::INFINITY)
    }

    #[inline(always)]
    fn combine(self, earlier: T, later: T) -> T {
        match T::TYPE {
            // `math` compares integers in 64 bits here too.
            S32 | U32 if later < earlier => later,
            S32 | U32 => earlier,
            _ => math::min(earlier, later),
        }
    }
}

#[inline(always)]
fn nearest_to<T: Real>(infinity: f32) -> T {
    let saturation = const {
        match T::TYPE.float_format() {
            Some(format) if format.has_infinity => Saturation::Overflow,
            _ => Saturation::Clamp,
        }
    };
    T::convert_from_with(infinity, Rounding::NearestEven, saturation)
}
