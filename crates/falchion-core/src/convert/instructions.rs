//! The `cvt` instructions. Each function gives `None` where the target has none for the case.
//!
//! A packed `cvt` takes the operand for the high half first.

use super::Rounding::{self, Down, NearestAway, NearestEven, TowardZero, Up};
use super::Saturation;
use crate::ElementType::*;
use crate::encoding::{pack_pair, retype, unpack_pair};
use crate::ptx::ptx;
use crate::{Real, tf32};

/// A `cvt` that has the four IEEE roundings. `$types` follows the rounding modifier.
macro_rules! cvt {
    ($target:literal, $rounding:expr, $types:literal, $($operands:tt)*) => {
        match $rounding {
            NearestEven => ptx!($target, concat!("cvt.rn", $types, " {}, {};"), $($operands)*),
            TowardZero => ptx!($target, concat!("cvt.rz", $types, " {}, {};"), $($operands)*),
            Up => ptx!($target, concat!("cvt.rp", $types, " {}, {};"), $($operands)*),
            Down => ptx!($target, concat!("cvt.rm", $types, " {}, {};"), $($operands)*),
            NearestAway => None,
        }
    };
}

/// A float of fewer than 32 bits as an `f32`.
#[inline(always)]
pub fn widen<S: Real>(value: S) -> Option<f32> {
    let half = match S::TYPE {
        F16 => value.to_code() as u16,
        E5m2 => (value.to_code() as u16) << 8,
        E4m3 => widen_pair([value, value])? as u16,
        _ => return None,
    };
    ptx!("sm_75", "cvt.f32.f16 {}, {};", reg32: f32, reg16 half)
}

/// Two 8-bit floats as a packed pair of `f16`.
#[inline(always)]
pub fn widen_pair<S: Real>(pair: [S; 2]) -> Option<u32> {
    let packed = pack_pair(pair) as u16;
    match S::TYPE {
        E4m3 => ptx!(fp8, "cvt.rn.f16x2.e4m3x2 {}, {};", reg32: u32, reg16 packed),
        E5m2 => ptx!(fp8, "cvt.rn.f16x2.e5m2x2 {}, {};", reg32: u32, reg16 packed),
        _ => None,
    }
}

/// An `f32` as a narrower float, with [`Saturation::Overflow`].
#[inline(always)]
pub fn narrow_f32<T: Real>(value: f32, rounding: Rounding) -> Option<T> {
    let half = match (T::TYPE, rounding) {
        (F16, _) => cvt!("sm_75", rounding, ".f16.f32", reg16: u16, reg32 value),
        (Bf16, NearestEven) => ptx!("sm_80", "cvt.rn.bf16.f32 {}, {};", reg16: u16, reg32 value),
        (Bf16, TowardZero) => ptx!("sm_80", "cvt.rz.bf16.f32 {}, {};", reg16: u16, reg32 value),
        (Bf16, _) => cvt!("sm_90", rounding, ".bf16.f32", reg16: u16, reg32 value),
        (Tf32, _) => return narrow_to_tf32(value, rounding).map(retype),
        _ => None,
    };
    Some(T::from_code(half?.into()))
}

#[inline(always)]
fn narrow_to_tf32(value: f32, rounding: Rounding) -> Option<tf32> {
    let bits = match rounding {
        NearestEven => ptx!("sm_90", "cvt.rn.tf32.f32 {}, {};", reg32: u32, reg32 value),
        TowardZero => ptx!("sm_90", "cvt.rz.tf32.f32 {}, {};", reg32: u32, reg32 value),
        NearestAway => {
            // `cvt.rna` merely truncates a NaN, so a payload in the low bits would become infinity.
            let value = if value.is_nan() { f32::NAN } else { value };
            ptx!("sm_80", "cvt.rna.tf32.f32 {}, {};", reg32: u32, reg32 value)
        }
        Up | Down => None,
    };
    bits.map(tf32::from_bits)
}

/// An `f64` as a narrower float, with [`Saturation::Overflow`].
#[inline(always)]
pub fn narrow_f64<T: Real>(value: f64, rounding: Rounding) -> Option<T> {
    Some(T::from_code(match T::TYPE {
        F32 => cvt!("sm_75", rounding, ".f32.f64", reg32: u32, reg64 value)?.into(),
        F16 => cvt!("sm_75", rounding, ".f16.f64", reg16: u16, reg64 value)?.into(),
        Bf16 => cvt!("sm_90", rounding, ".bf16.f64", reg16: u16, reg64 value)?.into(),
        _ => return None,
    }))
}

/// Two `f32` as 16-bit floats with [`Saturation::Overflow`].
#[inline(always)]
pub fn narrow_pair<T: Real>([low, high]: [f32; 2], rounding: Rounding) -> Option<[T; 2]> {
    macro_rules! packed {
        ($template:literal) => {
            ptx!("sm_80", $template, reg32: u32, reg32 high, reg32 low)
        };
    }
    let packed = match (T::TYPE, rounding) {
        (F16, NearestEven) => packed!("cvt.rn.f16x2.f32 {}, {}, {};"),
        (F16, TowardZero) => packed!("cvt.rz.f16x2.f32 {}, {}, {};"),
        (Bf16, NearestEven) => packed!("cvt.rn.bf16x2.f32 {}, {}, {};"),
        (Bf16, TowardZero) => packed!("cvt.rz.bf16x2.f32 {}, {}, {};"),
        _ => None,
    };
    packed.map(unpack_pair)
}

/// Two `f32` as 8-bit floats, which the hardware makes in one mode only.
#[inline(always)]
pub fn narrow_pair_to_fp8<T: Real>(
    [low, high]: [f32; 2],
    rounding: Rounding,
    saturation: Saturation,
) -> Option<[T; 2]> {
    macro_rules! packed {
        ($template:literal) => {
            ptx!(fp8, $template, reg16: u16, reg32 high, reg32 low)
        };
    }
    let packed = match (T::TYPE, rounding, saturation) {
        (E4m3, NearestEven, Saturation::Clamp) => {
            packed!("cvt.rn.satfinite.e4m3x2.f32 {}, {}, {};")
        }
        (E5m2, NearestEven, Saturation::Clamp) => {
            packed!("cvt.rn.satfinite.e5m2x2.f32 {}, {}, {};")
        }
        _ => None,
    };
    Some(unpack_pair(packed?.into()))
}

/// Two 8-bit floats as `f16`, or the reverse, without passing through `f32`.
#[inline(always)]
pub fn between_f16_and_fp8<S: Real, T: Real>(
    pair: [S; 2],
    rounding: Rounding,
    saturation: Saturation,
) -> Option<[T; 2]> {
    macro_rules! narrowed {
        ($template:literal) => {
            ptx!(fp8, $template, reg16: u16, reg32 pack_pair(pair))?.into()
        };
    }
    Some(unpack_pair(match (S::TYPE, T::TYPE, rounding, saturation) {
        (E4m3, F16, _, _) | (E5m2, F16, _, Saturation::Overflow) => widen_pair(pair)?,
        (F16, E4m3, NearestEven, Saturation::Clamp) => {
            narrowed!("cvt.rn.satfinite.e4m3x2.f16x2 {}, {};")
        }
        (F16, E5m2, NearestEven, Saturation::Clamp) => {
            narrowed!("cvt.rn.satfinite.e5m2x2.f16x2 {}, {};")
        }
        _ => return None,
    }))
}

/// A 32-bit integer as an `f32`.
#[inline(always)]
pub fn integer_to_f32<S: Real, T: Real>(value: S, rounding: Rounding) -> Option<T> {
    let bits = value.to_code() as u32;
    let rounded = match (S::TYPE, T::TYPE) {
        (S32, F32) => cvt!("sm_75", rounding, ".f32.s32", reg32: f32, reg32 bits),
        (U32, F32) => cvt!("sm_75", rounding, ".f32.u32", reg32: f32, reg32 bits),
        _ => None,
    };
    rounded.map(retype)
}

/// An `f32` as a clamped `u32` if `T` is `u32`, and else as a clamped `i32`. NaN gives 0.
#[inline(always)]
pub fn f32_to_integer<T: Real>(value: f32, rounding: Rounding) -> Option<i64> {
    match T::TYPE {
        U32 => cvt!("sm_75", rounding, "i.u32.f32", reg32: u32, reg32 value).map(i64::from),
        _ => cvt!("sm_75", rounding, "i.s32.f32", reg32: i32, reg32 value).map(i64::from),
    }
}

/// An `f64` as a clamped `u32` if `T` is `u32`, and else as a clamped `i32`. NaN gives 0.
#[inline(always)]
pub fn f64_to_integer<T: Real>(value: f64, rounding: Rounding) -> Option<i64> {
    let rounded = match T::TYPE {
        U32 => cvt!("sm_75", rounding, "i.u32.f64", reg32: u32, reg64 value).map(i64::from),
        _ => cvt!("sm_75", rounding, "i.s32.f64", reg32: i32, reg64 value).map(i64::from),
    };
    // This instruction makes 2³¹ of a NaN.
    rounded.map(|rounded| if value.is_nan() { 0 } else { rounded })
}

/// [`portable::pack_clamped`](super::portable::pack_clamped) for integers of 4 or 8 bits.
#[inline(always)]
pub fn pack_clamped<T: Real>([low, high]: [i32; 2], earlier: u32) -> Option<u32> {
    macro_rules! packed {
        ($template:literal) => {
            ptx!("sm_75", $template, reg32: u32, reg32 high, reg32 low, reg32 earlier)
        };
    }
    match T::TYPE {
        S8 => packed!("cvt.pack.sat.s8.s32.b32 {}, {}, {}, {};"),
        U8 => packed!("cvt.pack.sat.u8.s32.b32 {}, {}, {}, {};"),
        S4 => packed!("cvt.pack.sat.s4.s32.b32 {}, {}, {}, {};"),
        U4 => packed!("cvt.pack.sat.u4.s32.b32 {}, {}, {}, {};"),
        _ => None,
    }
}
