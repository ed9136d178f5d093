//! What a conversion does with a value that the target lacks.

use crate::ElementType;

/// Which neighbour stands for a value that lies between two of the target's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// The nearer one; in a tie, the one whose last bit is 0.
    #[default]
    NearestEven,
    /// The nearer one; in a tie, the one farther from zero.
    NearestAway,
    /// The one nearer to zero.
    TowardZero,
    /// The larger one.
    Up,
    /// The smaller one.
    Down,
}

impl Rounding {
    /// Every mode.
    pub const ALL: &[Self] =
        &[Self::NearestEven, Self::NearestAway, Self::TowardZero, Self::Up, Self::Down];

    /// Whether the magnitude of a number with this sign never grows.
    #[inline(always)]
    pub(super) fn truncates(self, negative: bool) -> bool {
        match self {
            Self::NearestEven | Self::NearestAway => false,
            Self::TowardZero => true,
            Self::Up => negative,
            Self::Down => !negative,
        }
    }

    /// Drops the low `bits` (1 to 62) of a number's `magnitude` (below 2⁶³).
    #[inline(always)]
    pub(super) fn shift_right(self, negative: bool, magnitude: u64, bits: u32) -> u64 {
        let half = 1 << (bits - 1);
        let nudge = match self {
            Self::NearestEven => half - 1 + (magnitude >> bits & 1),
            Self::NearestAway => half,
            _ if self.truncates(negative) => 0,
            _ => 2 * half - 1,
        };
        (magnitude + nudge) >> bits
    }
}

/// What stands for a value beyond the target's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Saturation {
    /// A float overflows as IEEE 754 says, [`e4m3`](crate::e4m3) giving NaN for infinity. An
    /// integer made from an integer wraps. An integer made from a float is clamped all the same.
    Overflow,
    /// The target's nearest finite value, even for infinity. NaN is not clamped.
    Clamp,
}

impl Saturation {
    /// Every mode.
    pub const ALL: &[Self] = &[Self::Overflow, Self::Clamp];

    /// What conversions to `target` do unless told: integers and 8-bit floats clamp, the rest overflow.
    #[inline(always)]
    pub const fn default_for(target: ElementType) -> Self {
        if target.is_integer() || target.is_fp8() { Self::Clamp } else { Self::Overflow }
    }
}
