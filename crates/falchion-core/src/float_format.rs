//! The layout of a floating-point number's bits.

/// A binary floating-point format: a sign, a biased exponent and a fraction, with subnormals.
///
/// ```
/// let format = falchion_core::ElementType::E4m3.float_format().unwrap();
/// assert_eq!((format.bias(), format.max(), format.min_normal()), (7, 448.0, 1.0 / 64.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloatFormat {
    /// The width of the exponent.
    pub exponent_bits: u32,
    /// The width of the fraction, without the implicit leading bit.
    #[doc(alias = "mantissa")]
    pub fraction_bits: u32,
    /// Without infinity, the top exponent holds ordinary numbers and the one NaN.
    pub has_infinity: bool,
}

/// A format whose top exponent holds the infinities and the NaNs.
pub(crate) const fn ieee(exponent_bits: u32, fraction_bits: u32) -> FloatFormat {
    FloatFormat { exponent_bits, fraction_bits, has_infinity: true }
}

/// A format whose only special value is the NaN that has all bits set.
pub(crate) const fn without_infinity(exponent_bits: u32, fraction_bits: u32) -> FloatFormat {
    FloatFormat { exponent_bits, fraction_bits, has_infinity: false }
}

impl FloatFormat {
    pub(crate) const F64: Self = ieee(11, 52);
    pub(crate) const F32: Self = ieee(8, 23);

    /// The exponent field of the number 1.
    #[inline(always)]
    pub const fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    #[inline(always)]
    pub(crate) const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The NaN that the hardware makes, which is also the mask of all bits but the sign.
    #[inline(always)]
    pub(crate) const fn nan(self) -> u64 {
        self.sign_bit() - 1
    }

    /// The bits that follow those of the largest finite number: infinity, or NaN in a format without it.
    #[inline(always)]
    pub const fn overflow(self) -> u64 {
        if self.has_infinity { self.sign_bit() - (1 << self.fraction_bits) } else { self.nan() }
    }

    /// The largest finite number.
    #[inline(always)]
    pub const fn max(self) -> f64 {
        let rebias = ((Self::F64.bias() - self.bias()) as u64) << self.fraction_bits;
        f64::from_bits((self.overflow() - 1 + rebias) << (52 - self.fraction_bits))
    }

    /// The smallest positive number that is not subnormal.
    pub const fn min_normal(self) -> f64 {
        f64::from_bits(((Self::F64.bias() - self.bias() + 1) as u64) << Self::F64.fraction_bits)
    }

    /// Whether every value of `other` is a value of this format.
    pub(crate) const fn holds(self, other: Self) -> bool {
        self.fraction_bits >= other.fraction_bits
            && self.bias() + self.fraction_bits >= other.bias() + other.fraction_bits
            && self.max() >= other.max()
            && (self.has_infinity || !other.has_infinity)
    }
}
