//! Arithmetic instructions. Each function gives `None` where the target has none for the case.

use super::Operation::{self, *};
use crate::ElementType::{Bf16, F16, F32, F64};
use crate::Real;
use crate::encoding::{pack_pair, unpack_pair};
use crate::ptx::ptx;

/// An operation on two `f16` or `bf16` at once.
#[inline(always)]
pub fn paired<T: Real>(operation: Operation, a: [T; 2], b: [T; 2], c: [T; 2]) -> Option<[T; 2]> {
    const BF16_ONES: u32 = 0x3f80_3f80;
    const SIGNS: u32 = 0x8000_8000;
    macro_rules! bf16_fma {
        ($($operand:expr),*) => {
            ptx!("sm_80", "fma.rn.bf16x2 {}, {}, {}, {};", reg32: u32 $(, reg32 $operand)*)
        };
    }

    let (a, b, c) = (pack_pair(a), pack_pair(b), pack_pair(c));
    let packed = match (T::TYPE, operation) {
        (F16, Add) => ptx!("sm_75", "add.rn.f16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (F16, Subtract) => ptx!("sm_75", "sub.rn.f16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (F16, Multiply) => ptx!("sm_75", "mul.rn.f16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (F16, MultiplyAdd) => {
            ptx!("sm_75", "fma.rn.f16x2 {}, {}, {}, {};", reg32: u32, reg32 a, reg32 b, reg32 c)
        }
        (F16, Minimum) => ptx!("sm_80", "min.f16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (F16, Maximum) => ptx!("sm_80", "max.f16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        // Before sm_90, bf16 has only the fused instruction. Adding −0 changes no number.
        (Bf16, Add) => bf16_fma!(a, BF16_ONES, b),
        (Bf16, Subtract) => bf16_fma!(b, BF16_ONES | SIGNS, a),
        (Bf16, Multiply) => bf16_fma!(a, b, SIGNS),
        (Bf16, MultiplyAdd) => bf16_fma!(a, b, c),
        (Bf16, Minimum) => ptx!("sm_80", "min.bf16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (Bf16, Maximum) => ptx!("sm_80", "max.bf16x2 {}, {}, {};", reg32: u32, reg32 a, reg32 b),
        (F16, Negate) => ptx!("sm_75", "neg.f16x2 {}, {};", reg32: u32, reg32 a),
        (F16, Absolute) => ptx!("sm_75", "abs.f16x2 {}, {};", reg32: u32, reg32 a),
        (Bf16, Negate) => ptx!("sm_80", "neg.bf16x2 {}, {};", reg32: u32, reg32 a),
        (Bf16, Absolute) => ptx!("sm_80", "abs.bf16x2 {}, {};", reg32: u32, reg32 a),
        _ => None,
    };
    packed.map(unpack_pair)
}

/// An operation on one number, where Rust's operators do not give its instruction.
#[inline(always)]
pub fn scalar<T: Real>(operation: Operation, a: T, b: T, c: T) -> Option<T> {
    macro_rules! single {
        ($template:literal, $($operand:ident),*) => {
            ptx!("sm_75", $template, reg32: u32 $(, reg32 $operand.to_code() as u32)*)?.into()
        };
    }
    macro_rules! double {
        ($template:literal, $($operand:ident),*) => {
            ptx!("sm_75", $template, reg64: u64 $(, reg64 $operand.to_code())*)?
        };
    }

    Some(T::from_code(match (T::TYPE, operation) {
        (F32, MultiplyAdd) => single!("fma.rn.f32 {}, {}, {}, {};", a, b, c),
        // ptxas makes a negation part of the instruction that uses it.
        (F32, Negate) => single!("neg.f32 {}, {};", a),
        (F64, Negate) => double!("neg.f64 {}, {};", a),
        (F32, Minimum) => single!("min.f32 {}, {}, {};", a, b),
        (F32, Maximum) => single!("max.f32 {}, {}, {};", a, b),
        (F64, MultiplyAdd) => double!("fma.rn.f64 {}, {}, {}, {};", a, b, c),
        (F64, Minimum) => double!("min.f64 {}, {}, {};", a, b),
        (F64, Maximum) => double!("max.f64 {}, {}, {};", a, b),
        _ => paired(operation, [a; 2], [b; 2], [c; 2])?[0].to_code(),
    }))
}
