//! Conversions between number types.

mod instructions;
mod modes;
mod portable;
mod route;

pub use modes::{Rounding, Saturation};

use crate::{Array, Complex, Element, Length, Real};

/// Conversion from `Source` with a single rounding: between any two [`Real`] types, and between
/// complex types part by part.
///
/// NaN stays NaN, with any sign and payload, or becomes the integer 0.
///
/// ```
/// use falchion_core::{ConvertFrom, Rounding, Saturation, f16};
///
/// assert_eq!(i8::convert_from(2.5_f32), 2);
/// assert_eq!(i8::convert_from(200_i32), 127);
/// assert_eq!(f16::convert_from(1e6), f16::INFINITY);
/// assert_eq!(f16::convert_from_with(1e6, Rounding::NearestEven, Saturation::Clamp), f16::MAX);
/// ```
pub trait ConvertFrom<Source: Element>: Element {
    /// Rounds to nearest even, with the saturation that is [usual](Saturation::default_for) for this type.
    #[inline(always)]
    fn convert_from(value: Source) -> Self {
        Self::convert_from_with(
            value,
            Rounding::NearestEven,
            const { Saturation::default_for(Self::TYPE) },
        )
    }

    /// Converts in the given modes. Modes that are constants cost nothing to choose between.
    fn convert_from_with(value: Source, rounding: Rounding, saturation: Saturation) -> Self;

    /// Converts each element of an array, as [`Array::convert_with`] does.
    fn convert_from_array<N: Length>(
        values: Array<Source, N>,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Array<Self, N>;
}

impl<Source: Real, Target: Real> ConvertFrom<Source> for Target {
    #[inline(always)]
    fn convert_from_with(value: Source, rounding: Rounding, saturation: Saturation) -> Self {
        route::scalar(value, rounding, saturation)
    }

    #[inline(always)]
    fn convert_from_array<N: Length>(
        values: Array<Source, N>,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Array<Self, N> {
        route::array(values, rounding, saturation)
    }
}

impl<Source: Real, Target: Real> ConvertFrom<Complex<Source>> for Complex<Target>
where
    Complex<Source>: Element,
    Self: Element,
{
    #[inline(always)]
    fn convert_from_with(
        value: Complex<Source>,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Self {
        let [re, im] = route::pair([value.re, value.im], rounding, saturation);
        Self { re, im }
    }

    #[inline(always)]
    fn convert_from_array<N: Length>(
        values: Array<Complex<Source>, N>,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Array<Self, N> {
        values.map(|value| Self::convert_from_with(value, rounding, saturation))
    }
}

/// A real floating-point element. The trait is sealed.
///
/// The methods are short forms of [`ConvertFrom::convert_from`]: they round once to nearest even,
/// and only the 8-bit types saturate.
///
/// [`f16`](struct@crate::f16) and [`bf16`](crate::bf16) have methods of their own with these names,
/// which Rust prefers where the type is not generic. Those are slow on the device and their `from_f64`
/// can round wrongly, so write `<f16 as Float>::from_f64(x)` or `f16::convert_from(x)`.
pub trait Float: Real + bytemuck::Pod {
    /// Rounds an `f32`.
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        Self::convert_from(value)
    }

    /// The value as an `f32`, which is exact for every type but `f64`.
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::convert_from(self)
    }

    /// Rounds an `f64`.
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::convert_from(value)
    }

    /// The exact value.
    #[inline(always)]
    fn to_f64(self) -> f64 {
        route::to_f64(self)
    }

    /// Rounds two `f32`, with one instruction where the target has a packed `cvt` for this type.
    #[inline(always)]
    fn from_f32_pair(pair: [f32; 2]) -> [Self; 2] {
        route::pair(pair, Rounding::NearestEven, const { Saturation::default_for(Self::TYPE) })
    }
}
