//! From a lane's words to pairs of 16-bit floats, without any conversion instruction.
//!
//! Pair number p of a block has the codes at 8p + 2t and the next k, for lane t of the row's four. The two lie 16
//! bits apart in their word, so one mask cuts both out.

use bytemuck::{Pod, cast};
use falchion_arch::bits::and_or;
use falchion_core::typenum::U2;
use falchion_core::{Array, ElementType, Float};

use crate::Codes;
use crate::encoding::E2M1_BITS;

/// Two neighbours along K.
pub type Pair<T> = Array<T, U2>;

/// A word with a 1 in each half.
pub const BOTH: u32 = 0x0001_0001;

/// `f16` or `bf16`.
pub trait Half: Float + Pod {
    const IS_BF16: bool = matches!(Self::TYPE, ElementType::Bf16);
    const FRACTION_BITS: u32 = if Self::IS_BF16 { 7 } else { 10 };
    const BIAS: u32 = if Self::IS_BF16 { 127 } else { 15 };
    /// The power of two whose last place is 1, in both halves. A small integer in its fraction adds to it.
    const MAGIC: u32 = ((Self::BIAS + Self::FRACTION_BITS) << Self::FRACTION_BITS) * BOTH;
}

impl Half for falchion_core::f16 {}
impl Half for falchion_core::bf16 {}

/// The eight pairs of one `half` of a block. They are exact, but integers of 4 and 6 bits still hold `MAGIC`, and
/// 4-bit floats are still divided by 2 to the power of `BIAS` − 1.
#[inline(always)]
pub fn pairs<T: Half>(codes: Codes, words: &[[u32; 4]; 2], half: usize) -> [Pair<T>; 8] {
    let nibbles = |pair: usize| (words[0][2 * half + pair / 4], 4 * (pair as u32 % 4));
    let bytes = |pair: usize| (words[half][pair / 2], 8 * (pair as u32 % 2));
    match codes {
        Codes::Int4 => each(|pair| cast(cut(nibbles(pair), 0, 0xf, T::MAGIC))),
        Codes::Int6 => each(|pair| {
            let low = cut(nibbles(pair), 0, 0xf, T::MAGIC);
            cast(cut((words[1][half], 2 * pair as u32), 4, 0x3, low))
        }),
        Codes::Int8 => each(|pair| signed_bytes(bytes(pair).0 >> bytes(pair).1)),
        Codes::E2m1 => each(|pair| cast(nibble_floats::<T>(nibbles(pair).0, pair % 4))),
        Codes::E4m3 => each(|pair| byte_floats(bytes(pair))),
    }
}

/// The low byte of each half of `word`, as a signed integer. `bf16` has room for only seven bits beside `MAGIC`.
#[inline(always)]
pub fn signed_bytes<T: Half>(word: u32) -> Pair<T> {
    let (low, sign) = (and_or(word, 0x7f * BOTH, T::MAGIC), and_or(word, 0x80 * BOTH, T::MAGIC));
    cast::<_, Pair<T>>(low) - cast(sign)
}

/// The `e4m3` that start at a bit of each half of a word. Their fields move to those of `T`, and a product with a
/// power of two corrects the bias, for subnormal codes too.
#[inline(always)]
fn byte_floats<T: Half>((word, at): (u32, u32)) -> Pair<T> {
    let moved = cut((word, at), T::FRACTION_BITS - 3, 0x7f, word << (8 - at) & (0x8000 * BOTH));
    cast::<_, Pair<T>>(moved) * cast(((2 * T::BIAS - 7) << T::FRACTION_BITS) * BOTH)
}

/// The `e2m1` with this `index` in each half of a `word`, with their fields in those of `T`.
#[inline(always)]
fn nibble_floats<T: Half>(word: u32, index: usize) -> u32 {
    let ([low, _, high, sign], to) = (E2M1_BITS[index], T::FRACTION_BITS - 1);
    let moved = word << (15 - sign);
    if T::IS_BF16 && sign - low == 15 - to {
        return moved & ((0x8000 | 7 << to) * BOTH);
    }
    let signs = moved & (0x8000 * BOTH);
    match high - low {
        2 => cut((word, low), to, 7, signs),
        _ => cut((word, high), to + 2, 1, cut((word, low), to, 3, signs)),
    }
}

/// `others`, with the field under `mask` of each half of a word moved from the bit that it is `at` to the bit `to`.
#[inline(always)]
fn cut((word, at): (u32, u32), to: u32, mask: u32, others: u32) -> u32 {
    let moved = if at > to { word >> (at - to) } else { word << (to - at) };
    and_or(moved, (mask << to) * BOTH, others)
}

#[inline(always)]
fn each<T: Half>(pair: impl Fn(usize) -> Pair<T>) -> [Pair<T>; 8] {
    let mut pairs = [Pair::ZERO; 8];
    for (index, place) in pairs.iter_mut().enumerate() {
        *place = pair(index);
    }
    pairs
}
