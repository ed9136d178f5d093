//! The exact conversions, each of which doubles the size of an element.

use core::array;

#[cfg(not(target_arch = "nvptx64"))]
use falchion_core::ElementType;

use crate::chunk::Chunk;

/// A conversion as a run-time value, so that one kernel serves them all.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host makes the values"))]
pub(crate) enum Widening {
    None,
    Fp8(Fp8),
    Bf16,
    /// `sign_extension` is what a set top bit adds to the byte.
    Nibbles {
        sign_extension: u32,
    },
}

/// The conversion of an 8-bit float to a 16-bit one. Few cards have a `cvt` for that.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Fp8 {
    /// The fraction bits that an `f32` has beyond the source's, and beyond the target's.
    source_shift: u32,
    target_shift: u32,
    /// Two to the power of the target's bias less the source's.
    rebias: f32,
    /// The lowest code that is infinite or NaN.
    first_special: u32,
}

impl Widening {
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn between(source: ElementType, target: ElementType) -> Option<Self> {
        use ElementType::*;
        Some(match (source, target) {
            _ if source == target => Self::None,
            _ if source.is_fp8() && target.bits() == 16 && target.holds(source) => {
                let (source, target) = (source.float_format()?, target.float_format()?);
                Self::Fp8(Fp8 {
                    source_shift: 23 - source.fraction_bits,
                    target_shift: 23 - target.fraction_bits,
                    rebias: (1u128 << target.bias().checked_sub(source.bias())?) as f32,
                    first_special: source.overflow() as u32,
                })
            }
            (Bf16, F32) => Self::Bf16,
            (S4, S8) => Self::Nibbles { sign_extension: 0xf0 },
            (U4, U8) => Self::Nibbles { sign_extension: 0 },
            _ => return None,
        })
    }

    /// The two chunks that `chunk` becomes, unless it stays as it is.
    #[inline(always)]
    pub fn apply(self, chunk: Chunk) -> Option<[Chunk; 2]> {
        match self {
            Self::None => None,
            Self::Fp8(fp8) => Some(spread(chunk, |two| fp8.widen(two) | fp8.widen(two >> 8) << 16)),
            Self::Bf16 => Some(spread(chunk, |one| one << 16)),
            Self::Nibbles { sign_extension } => Some(spread(chunk, |four| {
                let pairs = (four | four << 8) & 0x00ff_00ff;
                let bytes = (pairs | pairs << 4) & 0x0f0f_0f0f;
                bytes | ((bytes >> 3 & 0x0101_0101) * sign_extension)
            })),
        }
    }
}

impl Fp8 {
    /// Converts the low byte of `bits`.
    #[inline(always)]
    fn widen(self, bits: u32) -> u32 {
        let (sign, magnitude) = (bits & 0x80, bits & 0x7f);
        let aligned = magnitude << self.source_shift;
        let rebiased = if magnitude < self.first_special {
            // Changing the bias by a product is right for subnormal numbers too.
            (f32::from_bits(aligned) * self.rebias).to_bits()
        } else {
            aligned | f32::INFINITY.to_bits()
        };
        sign << 8 | rebiased >> self.target_shift & 0x7fff
    }
}

/// Makes a word of each 16 bits of `chunk`.
#[inline(always)]
fn spread(chunk: Chunk, widen: impl Fn(u32) -> u32) -> [Chunk; 2] {
    let mut words = [0; 8];
    for (index, word) in words.iter_mut().enumerate() {
        *word = widen(chunk[index / 2] >> (index % 2 * 16) & 0xffff);
    }
    [array::from_fn(|index| words[index]), array::from_fn(|index| words[4 + index])]
}
