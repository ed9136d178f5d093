//! What the bits of a quantised weight mean.

use falchion_arch::constants;

use crate::Planes;

/// The type of a weight's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codes {
    /// 0 to 15, less a zero point that is 8 unless the weight has its own.
    Int4,
    /// 0 to 63, less 32.
    Int6,
    /// −128 to 127, less a zero point if the weight has them.
    Int8,
    /// 4-bit floats.
    E2m1,
    /// 8-bit floats.
    E4m3,
}

/// How a weight stores the scales of its groups. Beside those, each row has a factor in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scales {
    /// As `f16`.
    F16,
    /// As `bf16`.
    Bf16,
    /// As `f32`.
    F32,
    /// Not at all: the row's factor is its only scale.
    None,
    /// As the exponent field of an `f32`.
    E8m0,
    /// As the exponent and the top three fraction bits of a positive `f16`, which hold any `e4m3`.
    E5m3,
    /// As GGUF's Q4_K: a scale and a minimum in `f16` for a block, and unsigned multiples of both for each group.
    Q4K,
    /// As GGUF's Q6_K: a scale in `f16` for a block, and a signed multiple of it for each group.
    Q6K,
}

/// How a quantised weight is stored. A kernel is loaded for one encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Encoding {
    /// The type of the codes.
    pub codes: Codes,
    /// The type of the scales.
    pub scales: Scales,
    /// The codes along K that share a scale: 16, 32, 64 or 128.
    pub group: u32,
    /// Whether each group has a zero point, in a byte after the block's scales.
    pub has_zeros: bool,
}

/// Where the bits of four `e2m1` lie in half a word, from the lowest to the sign. The first three are spread as in
/// a `bf16`, so that one shift and one mask decode each.
pub(crate) const E2M1_BITS: [[u32; 4]; 4] =
    [[6, 7, 8, 15], [3, 4, 5, 12], [0, 1, 2, 9], [10, 11, 13, 14]];

/// Kernels divide weights of `e2m1` by 2 to this power, which lets a scale also correct their exponent's bias.
pub(crate) const E2M1_SHIFT: u32 = 8;

// A saved weight has the indices of these values.
constants! {
    pub(crate) const CODES: Codes = [Codes::Int4, Codes::Int6, Codes::Int8, Codes::E2m1, Codes::E4m3];
    pub(crate) const SCALES: Scales = [
        Scales::F16, Scales::Bf16, Scales::F32, Scales::None, Scales::E8m0, Scales::E5m3, Scales::Q4K, Scales::Q6K,
    ];
    pub(crate) const GROUP: u32 = [128, 64, 32, 16];
    pub(crate) const HAS_ZEROS: bool = [false, true];
}

/// 1 if a value is one of some variants, and otherwise 0. A `match` on a load-time constant can become a table in
/// memory, which the driver's compiler does not fold.
macro_rules! is_among {
    ($value:expr, $type:ident::{$($variant:ident),+}) => {
        const { 0u32 $(| 1 << $type::$variant as u32)+ } >> $value as u32 & 1
    };
}

impl Encoding {
    /// The codes of a row in one block.
    pub const BLOCK: u32 = Planes::ACTIVATION_BYTES / 2;

    /// The encoding that the running kernel was loaded for.
    #[inline(always)]
    pub fn loaded() -> Self {
        let (codes, scales) = (CODES.get(), SCALES.get());
        Self { codes, scales, group: GROUP.get(), has_zeros: HAS_ZEROS.get() }
    }

    /// `kernel`, loaded for this encoding.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn specialize<P: Copy>(
        self,
        kernel: &falchion_arch::Kernel<P>,
    ) -> falchion_runtime::Result<falchion_arch::Kernel<P>> {
        let kernel = kernel.with(CODES, self.codes)?.with(SCALES, self.scales)?;
        kernel.with(GROUP, self.group)?.with(HAS_ZEROS, self.has_zeros)
    }

    /// The groups of a row in one block.
    #[inline(always)]
    pub const fn groups(self) -> u32 {
        Self::BLOCK / self.group
    }

    /// Whether a group's scale can multiply its sum of products, in place of each code. It must be a float, without an
    /// offset.
    #[inline(always)]
    pub const fn can_defer_scales(self) -> bool {
        is_among!(self.scales, Scales::{F16, Bf16, F32, Q6K}) == 1
    }

    /// The bytes of a row's scales in one block.
    #[inline(always)]
    pub const fn scale_bytes(self) -> u32 {
        let of_group = is_among!(self.scales, Scales::{E8m0, E5m3, Q6K})
            + 2 * is_among!(self.scales, Scales::{F16, Bf16, Q4K})
            + 4 * is_among!(self.scales, Scales::{F32});
        let of_block =
            2 * is_among!(self.scales, Scales::{Q6K}) + 4 * is_among!(self.scales, Scales::{Q4K});
        of_block + of_group * self.groups()
    }

    /// The bytes of a row in each plane.
    #[inline(always)]
    pub const fn planes(self) -> Planes {
        let halves =
            is_among!(self.codes, Codes::{Int6}) + 2 * is_among!(self.codes, Codes::{Int8, E4m3});
        let second = Planes::FIRST / 2 * halves;
        let side = self.scale_bytes() + self.has_zeros as u32 * self.groups();
        let alignment = 2 << is_among!(self.scales, Scales::{F32});
        Planes { second, side: (side + alignment - 1) & !(alignment - 1) }
    }
}
