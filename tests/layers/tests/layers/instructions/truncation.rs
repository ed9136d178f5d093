//! How tensor cores add products of `f16`, `bf16` and `tf32`, stated term by term.

use falchion_core::ElementType;

/// The exponent that a value is stored with, unless it is zero.
pub fn exponent(value: f64, least: i32) -> Option<i32> {
    (value != 0.0).then(|| ((value.abs().to_bits() >> 52) as i32 - 1023).max(least))
}

/// Drops the bits that are more than so many `bits` below `exponent`.
pub fn cut(value: f64, exponent: Option<i32>, bits: i32) -> f64 {
    let unit = 2f64.powi(exponent.unwrap_or(0) - bits);
    (value / unit).trunc() * unit
}

/// What one instruction makes of the finite element `d` of its accumulator.
pub fn truncated_sum(d: f64, a: &[f64], b: &[f64], element: ElementType) -> f64 {
    let least = if element == ElementType::F16 { -14 } else { -126 };
    let of_product = |(&a, &b)| Some(exponent(a, least)? + exponent(b, least)?);
    let largest = a.iter().zip(b).map(of_product).fold(exponent(d, -126), Option::max);
    let terms = a.iter().zip(b).map(|(a, b)| a * b).chain([d]);
    let sum = terms.fold(0.0, |sum, term| sum + cut(term, largest, 25));
    cut(sum, exponent(sum, -126), 23)
}

/// Makes a value of a few dozen binades from `random` bits. Some are zeros, and some are subnormal as `f16`.
pub fn fraction(random: u32) -> f64 {
    let binade = [0, 0, 0, -1, 2, -7, -16, -2000][random as usize % 8];
    f64::from(random as i32) * 2f64.powi(binade - 31)
}
