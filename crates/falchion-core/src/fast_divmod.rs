//! Division by a number that is known before the kernel starts.

use bytemuck::{Pod, Zeroable};

/// A divisor prepared so that dividing by it is a multiplication, an addition and a shift.
///
/// The result is exact for every `u32` dividend. Make the divisor on the host and pass it to the kernel.
///
/// ```
/// use falchion_core::FastDivmod;
///
/// let tiles_per_row = FastDivmod::new(7);
/// assert_eq!(tiles_per_row.divmod(45), (6, 3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct FastDivmod {
    divisor: u32,
    /// The low 32 bits of ⌊2^(32 + shift) / divisor⌋ + 1, a 33-bit number.
    multiplier: u32,
    /// ⌈log₂ divisor⌉.
    shift: u32,
}

impl FastDivmod {
    /// Prepares `divisor`.
    ///
    /// An empty problem has no tiles, so 0 is accepted: every quotient is then 0, and the
    /// remainder is the dividend.
    pub const fn new(divisor: u32) -> Self {
        if divisor == 0 {
            return Self { divisor, multiplier: 0, shift: u32::BITS };
        }
        let shift = u32::BITS - (divisor - 1).leading_zeros();
        let excess = (1 << shift) - divisor as u64;
        Self { divisor, multiplier: ((excess << 32) / divisor as u64 + 1) as u32, shift }
    }

    /// The number that this divides by.
    #[inline(always)]
    pub const fn divisor(self) -> u32 {
        self.divisor
    }

    /// The quotient, rounded down.
    #[inline(always)]
    pub const fn div(self, dividend: u32) -> u32 {
        let dividend = dividend as u64;
        let scaled = ((dividend * self.multiplier as u64) >> 32) + dividend;
        scaled.wrapping_shr(self.shift) as u32
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub const fn divmod(self, dividend: u32) -> (u32, u32) {
        let quotient = self.div(dividend);
        (quotient, dividend.wrapping_sub(quotient.wrapping_mul(self.divisor)))
    }
}
