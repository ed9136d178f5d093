//! The choices that describe a product's arithmetic.

use falchion_core::ElementType;

use crate::rule::{Precision, Subnormals};

/// The relative error of one addition inside an fp8 tensor core: 2⁻¹³.
const SHORT_SUM_ROUNDOFF: f64 = 1.0 / 8192.0;
/// The terms of a short sum, and the errors that it is allowed beyond one for each.
const SHORT_SUM_TERMS: u64 = 128;
const SHORT_SUM_MARGIN: u64 = 8;
/// The terms of one instruction.
const INSTRUCTION_TERMS: u64 = 32;

/// The type in which a GEMM adds its terms, which sets the error that it may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accumulator {
    /// `f16`. The partial sums must stay in its range.
    F16,
    /// `f32`, or `c32`.
    F32,
    /// `f64`, or `c64`.
    F64,
    /// The low-precision accumulators of fp8 tensor cores, added to an `f32` after every 128 terms. The
    /// bound is that of [`F32`](Self::F32) plus 2⁻¹³ · (min(k, 128) + 8) · |α| · Σ|a·b|, and a little
    /// more for subnormal factors.
    PromotedFp8,
    /// The accumulators of fp8 tensor cores for all of K. The bound is as above, with k for min(k, 128).
    ShortFp8,
}

impl Accumulator {
    pub(crate) fn precision(self) -> Precision {
        let power = |exponent: u32| 1.0 / (1u64 << exponent) as f64;
        let (roundoff, underflow) = match self {
            Self::F16 => (power(11), power(24)),
            Self::F32 | Self::PromotedFp8 | Self::ShortFp8 => (power(24), f32::from_bits(1).into()),
            // The reference's own partial products underflow too.
            Self::F64 => (power(53), f64::from_bits(4)),
        };
        Precision { roundoff, underflow }
    }

    /// What fp8 accumulators add to the error of `depth` terms, counted in roundings of this precision.
    pub(crate) fn short_sum_roundings(self, depth: u64) -> f64 {
        let additions = match self {
            Self::PromotedFp8 => depth.min(SHORT_SUM_TERMS) + SHORT_SUM_MARGIN,
            Self::ShortFp8 => depth + SHORT_SUM_MARGIN,
            _ => return 0.0,
        };
        additions as f64 * SHORT_SUM_ROUNDOFF / self.precision().roundoff
    }

    /// What subnormal factors of these types add to a sum of `depth` terms with so many `roundings`.
    pub(crate) fn subnormals(
        self,
        inputs: [ElementType; 2],
        depth: u64,
        roundings: f64,
    ) -> Subnormals {
        if !matches!(self, Self::PromotedFp8 | Self::ShortFp8) || roundings == 0.0 {
            return Subnormals::default();
        }
        let least_normals = inputs.map(|input| match input.float_format() {
            Some(format) if input.is_fp8() => format.min_normal(),
            _ => 0.0,
        });
        // The accumulator is cut too.
        let cuts = (depth.min(INSTRUCTION_TERMS) + 1) as f64;
        let reach = cuts * SHORT_SUM_ROUNDOFF / self.precision().roundoff / roundings;
        Subnormals { least_normals, reach }
    }
}

/// Where a value goes that lies midway between two `tf32` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ties {
    /// To the even one, as with `cvt.rn`.
    ToEven,
    /// Away from zero, as with `cvt.rna`.
    Away,
}

/// Elements that share bytes, with the lowest index in the lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packed {
    /// Integers from −8 to 7.
    S4,
    /// Integers from 0 to 15.
    U4,
    /// Bits, whose dot product is the population count of their AND.
    B1And,
    /// Bits, whose dot product is the population count of their XOR.
    B1Xor,
}

impl Packed {
    pub(crate) fn element_type(self) -> ElementType {
        match self {
            Self::S4 => ElementType::S4,
            Self::U4 => ElementType::U4,
            Self::B1And | Self::B1Xor => ElementType::B1,
        }
    }

    pub(crate) fn per_byte(self) -> usize {
        8 / self.element_type().bits() as usize
    }
}
