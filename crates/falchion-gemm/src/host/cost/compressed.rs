//! What a packed weight, block scales or split operands change in a launch's time.

use falchion_packed::{Codes, Format, Planes, Scales};

use super::Launch;
use crate::{Features, Math};

/// Split `f32` has three products for the bytes of two.
pub(super) const SPLIT_PRODUCTS: f64 = 1.5;

/// The threads of a warpgroup, which has one warp for each of an SM's schedulers.
const WARPGROUP_THREADS: f64 = 128.0;

impl Launch<'_> {
    /// The bytes of B, over those of a matrix of A's type.
    pub(super) fn weight_share(&self) -> f64 {
        let share = |format: Format| {
            f64::from(format.planes().row_bytes()) / f64::from(Planes::ACTIVATION_BYTES)
        };
        self.demand.weight.map_or(1.0, share)
    }

    /// The bytes of the dense product's terms that an SM's `wgmma` multiplies in a nanosecond, unless the kernel is plain.
    pub(super) fn compressed_rate(&self) -> Option<f64> {
        let (constants, kernel) = (self.compressed, self.kernel);
        let is_promoted = kernel.inputs[0].is_fp8() && kernel.math != Math::Fp8Sums;
        Some(match self.demand.weight {
            Some(Format::Sparse(_)) if is_promoted => constants.promoted_sparse_rate,
            Some(Format::Sparse(_)) => constants.sparse_rate,
            Some(_) => constants.dequantized_rate,
            None if kernel.supports.contains(Features::BLOCK_SCALES) => constants.block_scaled_rate,
            None if kernel.math == Math::Fp8Sums => self.constants.wgmma_rate,
            None if kernel.math == Math::SplitF32 => self.constants.promoted_rate / SPLIT_PRODUCTS,
            None => return None,
        })
    }

    /// The time of a k-tile that would take so long as a `plain` one, if its threads also decode quantised weights.
    pub(super) fn with_decoding(&self, plain: f64) -> f64 {
        let Some(Format::Quantized(encoding)) = self.demand.weight else { return plain };
        let (constants, kernel) = (self.compressed, self.kernel);
        let of_codes = match encoding.codes {
            Codes::Int4 => 1.0,
            Codes::E2m1 => constants.e2m1_factor,
            Codes::E4m3 => constants.e4m3_factor,
            _ => constants.wide_integer_factor,
        };
        let groups = if encoding.scales == Scales::None { 0 } else { encoding.groups() };
        let work = f64::from(kernel.tile.n * kernel.tile.k)
            * (of_codes + constants.group_share * f64::from(groups));
        let warps = self.together
            * (f64::from(kernel.resources.block[0]) / WARPGROUP_THREADS).floor().max(1.0);
        let decoding = work / constants.decode_rate * (1.0 + constants.lone_decoder_share / warps);
        let power = constants.decode_overlap_factor;
        (plain.powf(power) + decoding.powf(power)).powf(power.recip())
    }
}
