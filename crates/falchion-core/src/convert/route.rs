//! The way from each real type to each other.
//!
//! The source widens exactly to an `i64`, an `f32` or an `f64`, and that is rounded once: by an
//! instruction if there is one, else portably. The branches on types fold at compile time, and so
//! do those on modes that are constants.

use super::{Rounding, Saturation, instructions, portable};
use crate::ElementType::{F32, F64, S4, S8, S32, U4, U8, U32};
use crate::encoding::{Encoding, retype, unpack_pair};
use crate::{Array, FloatFormat, Length, Real, f16};

/// Whether every value of `S` is an `f32`.
#[inline(always)]
fn fits_f32<S: Real>() -> bool {
    !matches!(S::TYPE, F64 | S32 | U32)
}

/// The value as an `f32`, which is exact if [`fits_f32`].
#[inline(always)]
fn to_f32<S: Real>(value: S) -> f32 {
    match S::ENCODING {
        Encoding::Integer { .. } => value.to_code() as i32 as f32,
        Encoding::Float(format) => match instructions::widen(value) {
            Some(wide) => wide,
            None => portable::widen(value.to_code(), format),
        },
    }
}

/// The exact value.
#[inline(always)]
pub fn to_f64<S: Real>(value: S) -> f64 {
    match S::TYPE {
        F64 => retype(value),
        S32 => retype::<S, i32>(value).into(),
        U32 => retype::<S, u32>(value).into(),
        _ => to_f32(value).into(),
    }
}

/// Applies `$saturation` to a float before it is rounded. The limit is a value of the target, so
/// this equals clamping afterwards.
macro_rules! saturate {
    ($value:expr, $limit:expr, $saturation:expr) => {{
        let (value, limit) = ($value, $limit);
        let beyond = $saturation == Saturation::Clamp && value.abs() > limit;
        if beyond { limit.copysign(value) } else { value }
    }};
}

#[inline(always)]
fn float_from_f32<T: Real>(
    value: f32,
    to: FloatFormat,
    rounding: Rounding,
    saturation: Saturation,
) -> T {
    if let Some([narrow, _]) = instructions::narrow_pair_to_fp8([value, 0.0], rounding, saturation)
    {
        return narrow;
    }
    let value = saturate!(value, to.max() as f32, saturation);
    if T::TYPE == F32 {
        return retype(value);
    }
    match instructions::narrow_f32(value, rounding) {
        Some(narrow) => narrow,
        None => {
            T::from_code(portable::narrow(value.to_bits().into(), FloatFormat::F32, to, rounding))
        }
    }
}

#[inline(always)]
fn float_from_f64<T: Real>(
    value: f64,
    to: FloatFormat,
    rounding: Rounding,
    saturation: Saturation,
) -> T {
    let value = saturate!(value, to.max(), saturation);
    match (T::TYPE, rounding, instructions::narrow_f64(value, rounding)) {
        (F64, _, _) => retype(value),
        (F32, Rounding::NearestEven, _) => retype(value as f32),
        (_, _, Some(narrow)) => narrow,
        _ => T::from_code(portable::narrow(value.to_bits(), FloatFormat::F64, to, rounding)),
    }
}

#[inline(always)]
pub fn scalar<S: Real, T: Real>(value: S, rounding: Rounding, saturation: Saturation) -> T {
    if S::TYPE == T::TYPE && saturation == Saturation::Overflow {
        return retype(value);
    }
    match (S::ENCODING, T::ENCODING) {
        (_, Encoding::Float(to)) if fits_f32::<S>() && T::TYPE != F64 => {
            float_from_f32(to_f32(value), to, rounding, saturation)
        }
        (_, Encoding::Float(to)) => match instructions::integer_to_f32(value, rounding) {
            Some(rounded) => rounded,
            None => float_from_f64(to_f64(value), to, rounding, saturation),
        },
        (Encoding::Integer { .. }, Encoding::Integer { min, max }) => match saturation {
            Saturation::Overflow => T::from_code(value.to_code()),
            Saturation::Clamp => T::from_code((value.to_code() as i64).max(min).min(max) as u64),
        },
        (Encoding::Float(_), Encoding::Integer { min, max }) => {
            let rounded = match fits_f32::<S>() {
                true => instructions::f32_to_integer::<T>(to_f32(value), rounding),
                false => instructions::f64_to_integer::<T>(to_f64(value), rounding),
            };
            if let Some(rounded) = rounded {
                return T::from_code(rounded.max(min).min(max) as u64);
            }
            T::from_code(portable::to_integer(to_f64(value), min, max, rounding) as u64)
        }
    }
}

#[inline(always)]
pub fn pair<S: Real, T: Real>(pair: [S; 2], rounding: Rounding, saturation: Saturation) -> [T; 2] {
    if let Some(converted) = instructions::between_f16_and_fp8(pair, rounding, saturation) {
        return converted;
    }
    if let Encoding::Float(to) = T::ENCODING
        && fits_f32::<S>()
        && S::TYPE != T::TYPE
    {
        let wide = match instructions::widen_pair(pair).map(unpack_pair::<f16>) {
            Some([low, high]) => [to_f32(low), to_f32(high)],
            None => [to_f32(pair[0]), to_f32(pair[1])],
        };
        if let Some(narrow) = instructions::narrow_pair_to_fp8(wide, rounding, saturation) {
            return narrow;
        }
        let limit = to.max() as f32;
        let wide = [saturate!(wide[0], limit, saturation), saturate!(wide[1], limit, saturation)];
        if let Some(narrow) = instructions::narrow_pair(wide, rounding) {
            return narrow;
        }
        if T::TYPE == F32 {
            return [retype(wide[0]), retype(wide[1])];
        }
    }
    [scalar(pair[0], rounding, saturation), scalar(pair[1], rounding, saturation)]
}

#[inline(always)]
pub fn array<S: Real, T: Real, N: Length>(
    values: Array<S, N>,
    rounding: Rounding,
    saturation: Saturation,
) -> Array<T, N> {
    let clamps = saturation == Saturation::Clamp || matches!(S::ENCODING, Encoding::Float(_));
    match (T::TYPE, T::ENCODING) {
        (S8 | U8 | S4 | U4, Encoding::Integer { min, max }) if clamps && S::TYPE != T::TYPE => {
            Array::from_word_fn(
                #[inline(always)]
                |word| clamped_word::<S, T, N>(&values, word, min, max, rounding),
            )
        }
        _ => Array::from_pair_fn(
            #[inline(always)]
            |index| pair(values.pair(index), rounding, saturation),
        ),
    }
}

/// One register of an array of narrow integers, filled from the top, a pair at a time.
#[inline(always)]
fn clamped_word<S: Real, T: Real, N: Length>(
    values: &Array<S, N>,
    word: usize,
    min: i64,
    max: i64,
    rounding: Rounding,
) -> u32 {
    let pairs_per_word = 16 / T::BITS as usize;
    let mut packed = 0;
    for number in (0..pairs_per_word).rev() {
        let first = 2 * (word * pairs_per_word + number);
        let mut wide = [0; 2];
        for (offset, wide) in wide.iter_mut().enumerate() {
            if first + offset < N::USIZE {
                *wide = scalar(values.get(first + offset), rounding, Saturation::Clamp);
            }
        }
        packed = match instructions::pack_clamped::<T>(wide, packed) {
            Some(packed) => packed,
            None => portable::pack_clamped(wide, packed, T::BITS, min, max),
        };
    }
    packed
}
