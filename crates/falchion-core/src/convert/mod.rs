//! Conversions between number types.

use crate::{Element, bf16, f16};

/// A real floating-point element. The trait is sealed.
pub trait Float: Element + bytemuck::Pod {
    /// Rounds to nearest, ties to even.
    fn from_f32(value: f32) -> Self;
    /// The value as an `f32`.
    fn to_f32(self) -> f32;
    /// Rounds once to nearest, ties to even.
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        // Rounding to odd first makes the second rounding the only one that counts.
        let nearest = value as f32;
        if nearest as f64 == value || value.is_nan() {
            return Self::from_f32(nearest);
        }
        let truncated = nearest.to_bits() - (nearest.abs() as f64 > value.abs()) as u32;
        Self::from_f32(f32::from_bits(truncated | 1))
    }
    /// The exact value.
    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }
    /// Rounds two values at once.
    #[inline(always)]
    fn from_f32_pair(pair: [f32; 2]) -> [Self; 2] {
        [Self::from_f32(pair[0]), Self::from_f32(pair[1])]
    }
}

macro_rules! native {
    ($($type:ty),*) => {$(
        impl Float for $type {
            #[inline(always)]
            fn from_f32(value: f32) -> Self { value as _ }
            #[inline(always)]
            fn to_f32(self) -> f32 { self as _ }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { value as _ }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as _ }
        }
    )*};
}
native!(f32, f64);

macro_rules! half {
    ($type:ident, $target:meta, $pack:literal, $widen:literal) => {
        #[cfg(not($target))]
        impl Float for $type {
            #[inline(always)]
            fn from_f32(value: f32) -> Self { $type::from_f32(value) }
            #[inline(always)]
            fn to_f32(self) -> f32 { $type::to_f32(self) }
        }
        #[cfg($target)]
        impl Float for $type {
            #[inline(always)]
            fn from_f32(value: f32) -> Self { Self::from_f32_pair([value, 0.0])[0] }
            #[inline(always)]
            fn to_f32(self) -> f32 {
                let wide: f32;
                // SAFETY: the instruction touches only its register operands.
                unsafe { core::arch::asm!($widen, out(reg32) wide, in(reg16) self.to_bits(), options(pure, nomem, nostack)) };
                wide
            }
            #[inline(always)]
            fn from_f32_pair([low, high]: [f32; 2]) -> [Self; 2] {
                let packed: u32;
                // SAFETY: the instruction touches only its register operands.
                unsafe { core::arch::asm!($pack, out(reg32) packed, in(reg32) high, in(reg32) low, options(pure, nomem, nostack)) };
                bytemuck::cast(packed)
            }
        }
    };
}
half!(
    f16,
    all(target_arch = "nvptx64", target_feature = "sm_80"),
    "cvt.rn.f16x2.f32 {}, {}, {};",
    "cvt.f32.f16 {}, {};"
);
half!(
    bf16,
    all(target_arch = "nvptx64", target_feature = "sm_80"),
    "cvt.rn.bf16x2.f32 {}, {}, {};",
    "mov.b32 {}, {{0, {}}};"
);
