//! Activations in `f64`. They use the four operations alone, so host and device get the same bits.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2};

use crate::format::power_of_two;

/// √(2/π).
const ROOT_TWO_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
/// Beyond this many standard deviations, the normal distribution's tail is below 10⁻¹⁵.
const NORMAL_RANGE: f64 = 8.0;
/// Below this, eˣ counts as 0.
const LEAST_EXPONENT: f64 = -700.0;

/// The limit and the slope of [`Activation::ClampedSwiglu`].
pub(crate) const SWIGLU_LIMIT: f64 = 7.0;
const SWIGLU_SLOPE: f64 = 1.702;

/// The function that a layer applies to each element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host makes the values"))]
pub enum Activation {
    /// x.
    #[default]
    Identity,
    /// x, or 0 if it is negative.
    Relu,
    /// x·Φ(x), where Φ is the standard normal distribution.
    Gelu,
    /// x·(1 + tanh u)/2, with u = √(2/π)·(x + 0.044715·x³).
    GeluTanh,
    /// GELU in the form with tanh, with a tolerance for the GPU's approximate tanh.
    FastGeluTanh,
    /// x/(1 + e⁻ˣ).
    Silu,
    /// gpt-oss's gate: g/(1 + e^(−1.702·g)) with g = min(x, 7). The value beside it is limited to ±7, and 1 is added.
    ClampedSwiglu,
}

impl Activation {
    /// The value at `x`, within 10⁻¹⁴·|x|.
    #[inline(never)]
    pub(crate) fn at(self, x: f64) -> f64 {
        match self {
            Self::Relu if x < 0.0 => 0.0,
            Self::Identity | Self::Relu => x,
            Self::Gelu => x * normal_distribution(x),
            Self::GeluTanh | Self::FastGeluTanh => {
                x * sigmoid(2.0 * ROOT_TWO_OVER_PI * (x + 0.044_715 * x * x * x))
            }
            Self::Silu => x * sigmoid(x),
            Self::ClampedSwiglu => {
                let x = if x > SWIGLU_LIMIT { SWIGLU_LIMIT } else { x };
                x * sigmoid(SWIGLU_SLOPE * x)
            }
        }
    }

    /// How far the kernels' own function may be off, as a share of |x|.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) fn tolerance(self) -> f64 {
        match self {
            Self::Identity | Self::Relu => 0.0,
            Self::Gelu | Self::GeluTanh | Self::Silu => 4e-7,
            Self::ClampedSwiglu => 5e-7,
            Self::FastGeluTanh => 2.5e-4,
        }
    }

    /// Where a smooth activation stops falling and starts to rise, and its value there.
    #[inline(always)]
    pub(crate) fn minimum(self) -> Option<(f64, f64)> {
        match self {
            Self::Identity | Self::Relu => None,
            Self::Gelu => Some((-0.751_791_52, -0.169_971_207_479_904)),
            Self::GeluTanh | Self::FastGeluTanh => Some((-0.752_461_41, -0.170_040_750_571_255)),
            Self::Silu => Some((-1.278_464_54, -0.278_464_542_761_074)),
            Self::ClampedSwiglu => Some((-0.751_154_25, -0.163_610_189_636_354)),
        }
    }
}

#[inline(always)]
fn sigmoid(x: f64) -> f64 {
    let small = exp_of_negative(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// Φ(x) = 1/2 + φ(x)·(x + x³/3 + x⁵/(3·5) + …), whose terms have one sign.
#[inline(always)]
fn normal_distribution(x: f64) -> f64 {
    if x.abs() > NORMAL_RANGE {
        return if x < 0.0 { 0.0 } else { 1.0 };
    }
    let density = ROOT_TWO_OVER_PI / 2.0 * exp_of_negative(-x * x / 2.0);
    0.5 + density * x * series(x * x, 3.0, 2.0)
}

/// eˣ, for an `x` that is not positive.
#[inline(always)]
fn exp_of_negative(x: f64) -> f64 {
    if x < LEAST_EXPONENT {
        return 0.0;
    }
    let doublings = (x / LN_2) as i32 - 1;
    power_of_two(doublings) * series(x - f64::from(doublings) * LN_2, 1.0, 1.0)
}

/// 1 + x/d + x²/(d·(d + step)) + …, where d is the first `divisor`.
#[inline(always)]
fn series(x: f64, mut divisor: f64, step: f64) -> f64 {
    let (mut sum, mut term) = (1.0, 1.0);
    while term > sum * f64::EPSILON {
        term *= x / divisor;
        sum += term;
        divisor += step;
    }
    sum
}
