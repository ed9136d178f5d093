//! The types that the harness knows, and their values.

use falchion::gemm::Description;
use falchion::numbers::{ElementType, Stored, b1x8, c32, c64, e4m3, e5m2, s4x2, tf32, u4x2};
use falchion::{bf16, f16};
use falchion_reference::fill::Pattern;

use crate::case::{Case, Runner};

pub trait Sample: Stored {
    /// Small integers if `is_exact`, and otherwise values that use the type's precision.
    fn values(len: usize, is_exact: bool, seed: u64) -> Vec<Self>;
}

macro_rules! samples {
    ($($($type:ty),* => $deviation:literal;)*) => {$($(
        impl Sample for $type {
            fn values(len: usize, is_exact: bool, seed: u64) -> Vec<Self> {
                let pattern = match is_exact {
                    true => Pattern::Uniform { min: -2.5, max: 2.5, scale: Some(0) },
                    false => Pattern::Gaussian { mean: 0.0, deviation: $deviation, scale: None },
                };
                pattern.matrix(1, len, seed).unwrap()
            }
        }
    )*)*};
}

samples! {
    f16, bf16, tf32, f32, f64, c32, c64, e4m3, e5m2 => 1.0;
    i8, u8 => 100.0;
    i32 => 1e6;
}

macro_rules! packed_samples {
    ($($type:ty),*) => {$(
        impl Sample for $type {
            fn values(len: usize, _: bool, seed: u64) -> Vec<Self> {
                let bytes = Pattern::Uniform { min: 0.0, max: 255.0, scale: None };
                bytemuck::cast_slice(&bytes.matrix::<u8>(1, len, seed).unwrap()).to_vec()
            }
        }
    )*};
}

packed_samples!(s4x2, u4x2, b1x8);

/// A case's check for one choice of types.
pub type Check = fn(Case, Runner) -> &'static Description;

macro_rules! triples {
    ($($a:ty, $b:ty => $($d:ty),*;)*) => {
        /// The types of A, B and D.
        pub const TRIPLES: &[([ElementType; 3], Check)] =
            &[$($(([<$a>::ELEMENT, <$b>::ELEMENT, <$d>::ELEMENT], Case::run::<$a, $b, $d>),)*)*];
    };
}

triples! {
    f16, f16 => f16, f32;
    bf16, bf16 => bf16, f32;
    tf32, tf32 => f32;
    f32, f32 => f32, bf16;
    f64, f64 => f64;
    c32, c32 => c32;
    c64, c64 => c64;
    e4m3, e4m3 => f16, bf16, f32;
    e5m2, e5m2 => f16, bf16, f32;
    e4m3, e5m2 => f32;
    i8, i8 => i32, i8, bf16;
    u8, u8 => i32, u8;
    i8, u8 => i32;
    u8, i8 => i32;
    s4x2, s4x2 => i32, i8;
    u4x2, u4x2 => i32;
    b1x8, b1x8 => i32;
}

/// The check for a kernel's own types. Those for `tf32` get `f32`, which they must round.
pub fn check_for(kernel: &Description) -> Check {
    let stored = |input| if input == ElementType::Tf32 { ElementType::F32 } else { input };
    let wanted = [stored(kernel.inputs[0]), stored(kernel.inputs[1]), kernel.output];
    let triple = TRIPLES.iter().find(|(types, _)| *types == wanted);
    triple.unwrap_or_else(|| panic!("{} has types that the harness lacks", kernel.name)).1
}
