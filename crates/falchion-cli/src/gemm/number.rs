//! The elements of matrices on the device. The host handles all their values as `c64`.

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use falchion_core::{
    ConvertFrom, Element, ElementType, Rounding, Saturation, bf16, c32, c64, e4m3, e5m2, f16,
};

pub trait Number: Element + Pod {
    /// Rounds once, to nearest even. Floats overflow, and integers saturate.
    fn round(value: c64) -> Self;

    /// The exact value.
    fn value(self) -> c64;
}

macro_rules! reals {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn round(value: c64) -> Self {
                Self::convert_from_with(value.re, Rounding::NearestEven, Saturation::Overflow)
            }

            #[inline]
            fn value(self) -> c64 {
                f64::convert_from(self).into()
            }
        }
    )*};
}

reals!(e4m3, e5m2, f16, bf16, f32, f64, i8, u8, i32);

macro_rules! complex_numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn round(value: c64) -> Self {
                Self::convert_from(value)
            }

            #[inline]
            fn value(self) -> c64 {
                c64::convert_from(self)
            }
        }
    )*};
}

complex_numbers!(c32, c64);

/// `value` rounded to the type of a result, given that it has either that type or f32.
pub fn as_result(value: c64, output: ElementType) -> c64 {
    match output {
        ElementType::F16 => f16::round(value).value(),
        ElementType::Bf16 => bf16::round(value).value(),
        _ => value,
    }
}

/// That of the larger of the real and the imaginary part.
#[inline]
pub fn magnitude(value: c64) -> f64 {
    value.re.abs().max(value.im.abs())
}

/// How well a type of floats holds numbers.
#[derive(Clone, Copy)]
pub struct Precision {
    /// The bits of the significand, with the implicit one.
    digits: i32,
    pub smallest_normal: f64,
}

impl Precision {
    pub fn of(element: ElementType) -> Option<Self> {
        let (digits, exponent) = match element {
            ElementType::E4m3 => (4, -6),
            ElementType::E5m2 => (3, -14),
            ElementType::F16 => (11, -14),
            ElementType::Bf16 => (8, -126),
            ElementType::F32 | ElementType::C32 => (24, -126),
            ElementType::F64 | ElementType::C64 => (53, -1022),
            _ => return None,
        };
        Some(Self { digits, smallest_normal: 2f64.powi(exponent) })
    }

    /// The relative error at which half of the digits are wrong. Only underflow causes that much.
    pub fn tolerance(self) -> f64 {
        2f64.powi(-self.digits).sqrt()
    }

    /// The magnitude below which a number keeps fewer than half of the digits.
    pub fn floor(self) -> f64 {
        self.smallest_normal * self.tolerance()
    }
}

pub fn is_integer(element: ElementType) -> bool {
    matches!(element, ElementType::S8 | ElementType::U8 | ElementType::S32)
}

pub fn is_fp8(element: ElementType) -> bool {
    matches!(element, ElementType::E4m3 | ElementType::E5m2)
}

/// Refuses a conversion to `target` that did more to `value` than take digits from a float.
/// `position`, and the `cure` for a float that is too large, are only asked for then.
#[inline]
pub fn check_conversion(
    value: c64,
    rounded: c64,
    target: ElementType,
    position: impl Fn() -> String,
    cure: impl Fn() -> String,
) -> Result<()> {
    for (part, rounded) in [(value.re, rounded.re), (value.im, rounded.im)] {
        if !is_integer(target) {
            let is_kept = rounded.is_finite() || rounded == part || part.is_nan();
            let cure = || if part.is_finite() { cure() } else { String::new() };
            ensure!(is_kept, "{part:e} at {} overflows {target}{}", position(), cure());
        } else if part != rounded {
            ensure!(
                part.fract() == 0.0,
                "{part:?} at {} is not an integer, so it cannot be {target}",
                position()
            );
            bail!("{part:e} at {} overflows {target}", position());
        }
    }
    Ok(())
}
