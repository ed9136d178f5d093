//! What turns the codes of one group into weights.

use bytemuck::cast;
use falchion_arch::shared::SharedPtr;
use falchion_core::{Float, bf16, f16, fma};

use super::codes::{BOTH, Half, Pair, signed_bytes};
use crate::encoding::E2M1_SHIFT;
use crate::{Codes, Encoding, Scales};

/// A weight is (code − `zero`)·(`high` + `low`) + `offset`. Each is twice the same 16-bit float.
///
/// `low` is what rounding took from a scale that has more bits than the activations, so a weight is rounded once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Factors {
    zero: u32,
    high: u32,
    low: u32,
    offset: u32,
    /// The scale, if it is left to whoever adds up the products.
    pub deferred: f32,
}

impl Factors {
    /// The factors of a block's `group`, from a row's bytes of the `side` plane. If the scale `is_deferred`, it
    /// is left to the caller.
    #[inline(always)]
    #[track_caller]
    pub fn load<T: Half>(
        encoding: Encoding,
        side: SharedPtr<u8>,
        group: u32,
        is_deferred: bool,
    ) -> Self {
        let byte = |at: u32| u32::from(side.offset(at + group).load());
        let half = |at: u32| side.cast::<u16>().offset(at).load();
        let wide = |at: u32| Float::to_f32(f16::from_bits(half(at)));
        let exact = |high: u32| Self { high, ..Self::default() };
        let lift = T::BIAS - 1 - E2M1_SHIFT;
        let scaled = match encoding.scales {
            _ if is_deferred => {
                Self { deferred: Self::scale(encoding, side, group), ..Self::default() }
            }
            Scales::None => Self::default(),
            Scales::F16 if !T::IS_BF16 => exact(cast([half(group); 2])),
            Scales::Bf16 if T::IS_BF16 => exact(cast([half(group); 2])),
            Scales::F16 | Scales::Bf16 | Scales::F32 | Scales::Q6K => {
                Self::split::<T>(Self::scale(encoding, side, group))
            }
            Scales::E8m0 if T::IS_BF16 => exact((byte(0) + lift) * (BOTH << 7)),
            Scales::E8m0 => exact(twice::<T>(f32::from_bits((byte(0) + lift) << 23))),
            Scales::E5m3 => {
                let rebias = (T::BIAS - f16::BIAS + lift) << T::FRACTION_BITS;
                exact(byte(0) * (BOTH << (T::FRACTION_BITS - 3)) + rebias * BOTH)
            }
            // Counted from the middle code, the offset is small, and so is its rounding error.
            Scales::Q4K => {
                let scale = wide(0) * byte(4) as f32;
                let minimum = wide(1) * byte(4 + encoding.groups()) as f32;
                Self { offset: twice::<T>(fma(8.0, scale, -minimum)), ..Self::split::<T>(scale) }
            }
        };
        let zero = match (encoding.codes, encoding.has_zeros) {
            (Codes::Int8, true) => cast(signed_bytes::<T>(byte(encoding.scale_bytes()) * BOTH)),
            (Codes::Int4, true) => byte(encoding.scale_bytes()) * BOTH + T::MAGIC,
            (Codes::Int4, false) => 8 * BOTH + T::MAGIC,
            _ => 32 * BOTH + T::MAGIC,
        };
        Self { zero, ..scaled }
    }

    /// The weights of a pair that [`pairs`](super::codes::pairs) gave.
    #[inline(always)]
    pub fn apply<T: Half>(&self, encoding: Encoding, pair: Pair<T>, is_deferred: bool) -> Pair<T> {
        let codes = match encoding.codes {
            Codes::Int4 | Codes::Int6 => pair - cast(self.zero),
            Codes::Int8 if encoding.has_zeros => pair - cast(self.zero),
            _ => pair,
        };
        let (high, low) = (cast(self.high), cast(self.low));
        match encoding.scales {
            _ if is_deferred => codes,
            Scales::None => codes,
            Scales::F16 if !T::IS_BF16 => codes * high,
            Scales::Bf16 | Scales::E8m0 | Scales::E5m3 => codes * high,
            Scales::Q4K => codes.fma(high, codes.fma(low, cast(self.offset))),
            Scales::F16 | Scales::F32 | Scales::Q6K => codes.fma(high, codes * low),
        }
    }

    /// The scale of a `group`, in an encoding that [can defer](Encoding::can_defer_scales) it.
    #[inline(always)]
    #[track_caller]
    fn scale(encoding: Encoding, side: SharedPtr<u8>, group: u32) -> f32 {
        let half = |at: u32| side.cast::<u16>().offset(at).load();
        match encoding.scales {
            Scales::F16 => Float::to_f32(f16::from_bits(half(group))),
            Scales::Bf16 => Float::to_f32(bf16::from_bits(half(group))),
            Scales::F32 => side.cast().offset(group).load(),
            _ => {
                Float::to_f32(f16::from_bits(half(0)))
                    * f32::from(side.cast::<i8>().offset(2 + group).load())
            }
        }
    }

    #[inline(always)]
    fn split<T: Half>(scale: f32) -> Self {
        let high = twice::<T>(scale);
        let low = twice::<T>(scale - cast::<_, Pair<T>>(high).get(1).to_f32());
        Self { high, low, ..Self::default() }
    }
}

#[inline(always)]
fn twice<T: Half>(value: f32) -> u32 {
    cast(T::from_f32_pair([value; 2]))
}
