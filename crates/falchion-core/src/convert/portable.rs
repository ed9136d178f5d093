//! Conversions in plain arithmetic, for the host and for targets without the instruction.

use super::Rounding;
use crate::FloatFormat;

/// Rounds a `code` of the format `from` to the format `to`, which has fewer fraction bits and no
/// more exponent bits.
#[inline(always)]
pub fn narrow(code: u64, from: FloatFormat, to: FloatFormat, rounding: Rounding) -> u64 {
    let negative = code & from.sign_bit() != 0;
    let magnitude = code & from.nan();

    // Lowering the exponent field changes the bias. It stops at 1, where it reads as the leading
    // bit of the significand; what is left over makes the result subnormal, by a longer shift.
    let rebias = from.bias() - to.bias();
    let lowered = ((magnitude >> from.fraction_bits) as u32).saturating_sub(1).min(rebias);
    let rebiased = magnitude - (u64::from(lowered) << from.fraction_bits);
    let dropped = from.fraction_bits - to.fraction_bits + (rebias - lowered);
    // A carry out of the fraction raises the exponent, as it should.
    let rounded = rounding.shift_right(negative, rebiased, dropped.min(from.fraction_bits + 2));

    let stays_finite = magnitude < from.overflow() && rounding.truncates(negative);
    let limited = rounded.min(to.overflow() - u64::from(stays_finite));
    let sign = if negative { to.sign_bit() } else { 0 };
    if magnitude > from.overflow() { to.nan() } else { sign | limited }
}

/// The value of a `code` of the format `from`, which is no wider than `f32`.
#[inline(always)]
pub fn widen(code: u64, from: FloatFormat) -> f32 {
    let shift = FloatFormat::F32.fraction_bits - from.fraction_bits;
    if from.exponent_bits == FloatFormat::F32.exponent_bits {
        return f32::from_bits((code as u32) << shift);
    }
    let magnitude = code & from.nan();
    let value = if magnitude < from.overflow() {
        // Multiplying by a power of two changes the bias and normalises subnormals.
        let exponent = 2 * FloatFormat::F32.bias() - from.bias();
        let scale = f32::from_bits(exponent << FloatFormat::F32.fraction_bits);
        f32::from_bits((magnitude as u32) << shift) * scale
    } else if magnitude == from.overflow() && from.has_infinity {
        f32::INFINITY
    } else {
        f32::NAN
    };
    if code & from.sign_bit() != 0 { -value } else { value }
}

/// Rounds to an integer from `min` to `max`, which fit in 33 bits. NaN gives 0.
#[inline(always)]
pub fn to_integer(value: f64, min: i64, max: i64, rounding: Rounding) -> i64 {
    const FRACTION_BITS: u32 = FloatFormat::F64.fraction_bits;
    let value = if value.is_nan() { 0.0 } else { value.max(min as f64).min(max as f64) };
    let magnitude = value.abs().to_bits();
    let lowered = (magnitude >> FRACTION_BITS).saturating_sub(1);
    let significand = magnitude - (lowered << FRACTION_BITS);
    let dropped =
        (FloatFormat::F64.bias() + FRACTION_BITS - 1 - lowered as u32).min(FRACTION_BITS + 2);
    let rounded = rounding.shift_right(value < 0.0, significand, dropped) as i64;
    if value < 0.0 { -rounded } else { rounded }
}

/// Shifts `earlier` up by two elements of `bits` each, and puts the clamped `pair` below it.
#[inline(always)]
pub fn pack_clamped(pair: [i32; 2], earlier: u32, bits: u32, min: i64, max: i64) -> u32 {
    let field = |value: i32| value.max(min as i32).min(max as i32) as u32 & ((1 << bits) - 1);
    (earlier << bits | field(pair[1])) << bits | field(pair[0])
}
