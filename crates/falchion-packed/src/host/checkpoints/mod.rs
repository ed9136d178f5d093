//! Reading the tensors of each checkpoint format.

mod floats;
mod gguf;
mod integers;

use falchion_core::{ElementType, Float};

pub use self::floats::GlobalScale;
pub use self::gguf::GgufKind;
pub use self::integers::{Awq, CompressedTensors, Gptq, GptqVersion};
use super::quantized::Groups;
use crate::Scales;

/// The groups of columns with these `numbers`, whose scales the checkpoint stores as `S`.
fn numbered<S: Float>(numbers: impl IntoIterator<Item = usize>) -> Groups {
    let given = match S::TYPE {
        ElementType::F16 => Scales::F16,
        ElementType::Bf16 => Scales::Bf16,
        _ => Scales::F32,
    };
    Groups::Numbered(numbers.into_iter().map(|number| number as u32).collect(), given)
}

/// Nibble number `index` of `bytes`, lowest first.
fn nibble(bytes: &[u8], index: usize) -> u8 {
    bytes[index / 2] >> (index % 2 * 4) & 0xf
}
