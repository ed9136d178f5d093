//! The values of elements, all of which the host handles as `c64`.

use anyhow::{Result, bail, ensure};
use falchion_core::{ElementType, Saturation, c64};

/// Rounds `value` once, to nearest even, into the `bytes` of an `element`, and returns what they then
/// hold. Floats overflow, and integers saturate.
#[inline]
pub fn round_into(bytes: &mut [u8], element: ElementType, value: c64) -> c64 {
    element.encode(value, Saturation::Overflow, bytes);
    element.decode(bytes)
}

/// `value` rounded to the type of a result, given that it has either that type or f32.
pub fn as_result(value: c64, output: ElementType) -> c64 {
    match output.is_float() && output.bits() < 32 {
        true => round_into(&mut [0; 4][..output.unit_bytes()], output, value),
        false => value,
    }
}

/// The absolute value of the larger of the real and the imaginary part.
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
        let format = element.part().float_format()?;
        Some(Self { digits: format.fraction_bits as i32 + 1, smallest_normal: format.min_normal() })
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
        if !target.is_integer() {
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
