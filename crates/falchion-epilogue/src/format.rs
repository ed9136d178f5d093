//! How the bits of C, D and a bias are read and written.

use bytemuck::cast;
use falchion_core::{Array, ConvertFrom, Element, Length, Real, bf16, f16};

use crate::Scaled;

falchion_arch::constants! {
    /// Whether an operation with the format [`Siblings`] writes the sibling of its type.
    pub const SIBLING_OUTPUT: bool = [false, true];
}

/// The conversions between the elements `T` of D and an output operation's scalars and accumulators.
///
/// The trait is sealed.
pub trait Format<T: Scaled, Sum: Element>: Copy + sealed::Sealed + 'static {
    /// Whether a load-time constant chooses D's type.
    const HAS_SIBLING: bool;

    /// Rounds results.
    fn from_scalars<N: Length>(values: Array<T::Scalar, N>) -> Array<T, N>;
    /// Rounds accumulators that need no scaling.
    fn from_sums<N: Length>(accumulators: Array<Sum, N>) -> Array<T, N>;
    /// Widens elements of C or of a bias.
    fn to_scalars<N: Length>(values: Array<T, N>) -> Array<T::Scalar, N>;
}

mod sealed {
    pub trait Sealed {}
}

/// D has the type that the operation names.
#[derive(Clone, Copy, Debug)]
pub enum Fixed {}

/// D is `f16` or `i8`, as the operation says, or else `bf16` or `u8` if [`SIBLING_OUTPUT`] is set.
#[derive(Clone, Copy, Debug)]
pub enum Siblings {}

impl sealed::Sealed for Fixed {}
impl sealed::Sealed for Siblings {}

impl<T: Scaled + ConvertFrom<Sum>, Sum: Element> Format<T, Sum> for Fixed {
    const HAS_SIBLING: bool = false;

    #[inline(always)]
    fn from_scalars<N: Length>(values: Array<T::Scalar, N>) -> Array<T, N> {
        values.convert()
    }

    #[inline(always)]
    fn from_sums<N: Length>(accumulators: Array<Sum, N>) -> Array<T, N> {
        accumulators.convert()
    }

    #[inline(always)]
    fn to_scalars<N: Length>(values: Array<T, N>) -> Array<T::Scalar, N> {
        values.convert()
    }
}

macro_rules! siblings {
    ($($first:ty | $second:ty),*) => {$(
        impl<Sum: Real> Format<$first, Sum> for Siblings {
            const HAS_SIBLING: bool = true;

            #[inline(always)]
            fn from_scalars<N: Length>(values: Array<f32, N>) -> Array<$first, N> {
                <Self as Format<$first, f32>>::from_sums(values)
            }

            #[inline(always)]
            fn from_sums<N: Length>(accumulators: Array<Sum, N>) -> Array<$first, N> {
                if SIBLING_OUTPUT.get() { cast(accumulators.convert::<$second>()) } else { accumulators.convert() }
            }

            #[inline(always)]
            fn to_scalars<N: Length>(values: Array<$first, N>) -> Array<f32, N> {
                match SIBLING_OUTPUT.get() {
                    true => cast::<_, Array<$second, N>>(values).convert(),
                    false => values.convert(),
                }
            }
        }
    )*};
}

siblings!(f16 | bf16, i8 | u8);
