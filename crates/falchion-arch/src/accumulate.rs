//! How Hopper's tensor cores add up products.
//!
//! Each function takes so many `rows` of the accumulator, and A and B as K rows each.

use bytemuck::cast_slice_mut;
use falchion_core::ElementType;

/// The fraction bits that a sum of 8-bit floats keeps.
const SHORT_FRACTION_BITS: u32 = 13;

/// The bits below the largest exponent that the terms of a sum of wider floats keep.
const ALIGNED_BITS: i16 = 25;

/// The one NaN that a sum gives.
const NAN: f32 = f32::from_bits(0x7fff_ffff);

/// Adds the product of operands that had these `elements` to the bits of an accumulator.
pub fn add(d: &mut [u32], rows: usize, [a, b]: [&[f32]; 2], elements: [ElementType; 2]) {
    match elements[0] {
        it if it.is_integer() => add_integers(cast_slice_mut(d), rows, a, b),
        it if it.is_fp8() => add_short_floats(cast_slice_mut(d), rows, a, b, elements),
        it => add_truncating(cast_slice_mut(d), rows, [a, b], it),
    }
}

/// Adds along K in `f32`.
fn add_floats(d: &mut [f32], rows: usize, a: &[f32], b: &[f32]) {
    let n = d.len() / rows;
    for (m, row) in d.chunks_exact_mut(n).enumerate() {
        for (k, b) in b.chunks_exact(n).enumerate() {
            let a = a[k * rows + m];
            row.iter_mut().zip(b).for_each(|(d, b)| *d += a * b);
        }
    }
}

/// Adds integers, and wraps. One instruction's products stay below 2²⁴, so `f32` sums them exactly.
fn add_integers(d: &mut [i32], rows: usize, a: &[f32], b: &[f32]) {
    let mut sums = vec![0.0; d.len()];
    add_floats(&mut sums, rows, a, b);
    d.iter_mut().zip(sums).for_each(|(d, sum)| *d = d.wrapping_add(sum as i32));
}

/// Adds at most 16 products of `f16`, `bf16` or `tf32`.
///
/// A product's exponent is the sum of its factors'. The products and the accumulator are cut off, toward zero, 25 bits below
/// the largest exponent. They are then added exactly, and the sum is rounded toward zero.
pub fn add_truncating(d: &mut [f32], rows: usize, [a, b]: [&[f32]; 2], element: ElementType) {
    let n = d.len() / rows;
    let [(exponents_a, of_a), (exponents_b, of_b)] = [a, b].map(|it| decomposed(it, element));
    let (mut tops, of_d) = decomposed(d, ElementType::F32);
    let (exponents_d, mut sums) = (tops.clone(), vec![0; d.len()]);
    for (m, (tops, sums)) in tops.chunks_exact_mut(n).zip(sums.chunks_exact_mut(n)).enumerate() {
        for (k, exponents) in exponents_b.chunks_exact(n).enumerate() {
            let exponent_a = exponents_a[k * rows + m];
            for (top, &exponent) in tops.iter_mut().zip(exponents) {
                *top = exponent_a.wrapping_add(exponent).max(*top);
            }
        }
        for (k, (exponents, of_b)) in
            exponents_b.chunks_exact(n).zip(of_b.chunks_exact(n)).enumerate()
        {
            let (exponent_a, of_a) = (exponents_a[k * rows + m], of_a[k * rows + m]);
            for (((sum, &top), &exponent), &of_b) in
                sums.iter_mut().zip(&*tops).zip(exponents).zip(of_b)
            {
                *sum =
                    aligned(of_a * of_b, exponent_a.wrapping_add(exponent), top).wrapping_add(*sum);
            }
        }
    }
    for (at, d) in d.iter_mut().enumerate().filter(|(_, d)| d.is_finite()) {
        let units = f64::from(sums[at]) + f64::from(aligned(of_d[at], exponents_d[at], tops[at]));
        let unit = f64::from_bits(((tops[at] - ALIGNED_BITS + 1023) as u64) << 52);
        *d = toward_zero(units * unit);
    }
    if !a.iter().chain(b).all(|value| value.is_finite()) {
        for (at, d) in d.iter_mut().enumerate() {
            let factors = a[at / n..].iter().step_by(rows).zip(b[at % n..].iter().step_by(n));
            let beyond = factors.filter(|(a, b)| !(a.is_finite() && b.is_finite()));
            *d = beyond.fold(*d, |sum, (a, b)| sum + a * b);
        }
    }
    d.iter_mut().filter(|d| d.is_nan()).for_each(|d| *d = NAN);
}

/// The exponents that `values` have as this `element`, and their significands. Those that are not finite count as 0.
fn decomposed(values: &[f32], element: ElementType) -> (Vec<i16>, Vec<f32>) {
    const OF_ZERO: i16 = -400;
    let least = if element == ElementType::F16 { -14 } else { -126 };
    let parts = values.iter().map(|&value| {
        let exponent = (i16::from((value.to_bits() >> 23) as u8) - 127).max(least);
        match value != 0.0 && value.is_finite() {
            true => (exponent, value / f32::from_bits(((exponent + 127) as u32) << 23)),
            false => (OF_ZERO, 0.0),
        }
    });
    parts.unzip()
}

/// The whole units of the sum in a term, where the largest exponent is `top`. It is written to vectorise on every CPU.
#[inline(always)]
fn aligned(significand: f32, exponent: i16, top: i16) -> i32 {
    let biased = exponent.wrapping_sub(top).wrapping_add(ALIGNED_BITS + 127).max(0);
    // SAFETY: a significand is under 4, and no exponent is above the top.
    unsafe { (significand * f32::from_bits((biased as u32) << 23)).to_int_unchecked() }
}

/// Rounds toward zero, but overflows to infinity.
fn toward_zero(exact: f64) -> f32 {
    let nearest = exact as f32;
    let is_beyond = f64::from(nearest.abs()) > exact.abs() && exact.abs() < 2f64.powi(128);
    f32::from_bits(nearest.to_bits() - u32::from(is_beyond))
}

/// Adds 8-bit floats.
///
/// A product's exponent is the sum of its factors'. The products and the accumulator are cut off,
/// toward zero, 13 bits below the largest exponent among those that are not zero. They are then
/// added exactly, and the sum is cut to 13 fraction bits.
fn add_short_floats(d: &mut [f32], rows: usize, a: &[f32], b: &[f32], elements: [ElementType; 2]) {
    let n = d.len() / rows;
    let (powers_a, powers_b) = (powers(a, elements[0]), powers(b, elements[1]));
    // Only infinities and NaNs are taken from the plain sums.
    let mut plain = d.to_vec();
    if !a.iter().chain(b).all(|value| value.is_finite()) {
        add_floats(&mut plain, rows, a, b);
    }
    let (mut scales, mut units) = (vec![0.0; n], vec![0.0; n]);
    for (m, row) in d.chunks_exact_mut(n).enumerate() {
        scales.iter_mut().zip(&*row).for_each(|(scale, &d)| *scale = power(d, f32::MIN_POSITIVE));
        for (k, powers_b) in powers_b.chunks_exact(n).enumerate() {
            let power_a = powers_a[k * rows + m];
            for (scale, power_b) in scales.iter_mut().zip(powers_b) {
                *scale = if power_a * power_b > *scale { power_a * power_b } else { *scale };
            }
        }
        // From here on, a scale takes the largest power to 1.
        scales.iter_mut().for_each(|scale| *scale = scale.max(f32::MIN_POSITIVE).recip());
        units.iter_mut().zip(&*row).zip(&scales).for_each(|((sum, d), s)| *sum = cut(d * s) + 0.0);
        for (k, b) in b.chunks_exact(n).enumerate() {
            let a = a[k * rows + m];
            units.iter_mut().zip(b).zip(&scales).for_each(|((sum, b), s)| *sum += cut(a * b * s));
        }
        for (((d, sum), scale), plain) in
            row.iter_mut().zip(&units).zip(&scales).zip(&plain[m * n..])
        {
            let short = f32::from_bits(sum.to_bits() & !0 << (23 - SHORT_FRACTION_BITS));
            *d = match plain {
                _ if plain.is_finite() => short / scale,
                _ if plain.is_nan() => NAN,
                &infinity => infinity,
            };
        }
    }
}

/// The [`power`] of each 8-bit float.
fn powers(values: &[f32], element: ElementType) -> Vec<f32> {
    let format = element.float_format().expect("the elements are floats");
    let least_normal = 2f32.powi(2 - (1 << (format.exponent_bits - 1)));
    values.iter().map(|&value| power(value, least_normal)).collect()
}

/// Two to the exponent that `value` is stored with, or zero for zero.
fn power(value: f32, least_normal: f32) -> f32 {
    let leading_bit = f32::from_bits(value.to_bits() & f32::INFINITY.to_bits());
    if value == 0.0 { 0.0 } else { leading_bit.max(least_normal) }
}

/// Drops the bits below 2⁻¹³ from a value below 4. Unlike `trunc`, it vectorises on every CPU.
fn cut(value: f32) -> f32 {
    const UNIT: f32 = 1.0 / (1 << SHORT_FRACTION_BITS) as f32;
    const ROUNDER: f32 = UNIT / f32::EPSILON;
    let nearest = value.abs() + ROUNDER - ROUNDER;
    (nearest - if nearest > value.abs() { UNIT } else { 0.0 }).copysign(value)
}
