//! Turning a block of a quantised weight into the tensor cores' fragments.

use bytemuck::cast;
use falchion_arch::shared::SharedPtr;
use falchion_core::{bf16, f16};

use super::StagedRow;
use super::codes::{self, Half};
use super::factors::Factors;
use crate::Encoding;

/// The elements along K of one fragment.
const STEP: u32 = 16;

/// A lane's share of one block of two rows, which are 8 apart in the product.
#[derive(Debug)]
pub struct Dequantizer {
    encoding: Encoding,
    rows: [Row; 2],
}

#[derive(Debug)]
struct Row {
    words: [[u32; 4]; 2],
    side: SharedPtr<u8>,
    /// The factors of the last group that was reached.
    factors: Factors,
}

impl Dequantizer {
    /// Loads the codes from a `stage`. `upper` is row `lane / 4` of the warp's 16.
    #[inline(always)]
    #[track_caller]
    pub fn new(stage: SharedPtr<u8>, upper: StagedRow) -> Self {
        let rows = [Row::new(stage, upper), Row::new(stage, upper.after(8))];
        Self { encoding: Encoding::loaded(), rows }
    }

    /// The four fragments of the block's first `half`, or then of its second, as `f16` or as `bf16`.
    ///
    /// Each is a lane's share of a 16×16 operand A. The rows' [factors](crate::GlobalWeight::factor) are left out.
    #[inline(always)]
    pub fn half(&mut self, half: u32, is_bf16: bool) -> [[u32; 4]; 4] {
        self.decode(half, is_bf16, false).0
    }

    /// As [`half`](Self::half), but if the encoding [can defer](Encoding::can_defer_scales) its scales, the fragments
    /// hold only the exact codes. Each then comes with the scales of its two rows.
    #[inline(always)]
    pub fn unscaled_half(&mut self, half: u32, is_bf16: bool) -> ([[u32; 4]; 4], [[f32; 2]; 4]) {
        self.decode(half, is_bf16, self.encoding.can_defer_scales())
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn decode(&mut self, half: u32, is_bf16: bool, defers: bool) -> ([[u32; 4]; 4], [[f32; 2]; 4]) {
        if is_bf16 {
            self.decode_as::<bf16>(half, defers)
        } else {
            self.decode_as::<f16>(half, defers)
        }
    }

    #[inline(always)]
    fn decode_as<T: Half>(&mut self, half: u32, defers: bool) -> ([[u32; 4]; 4], [[f32; 2]; 4]) {
        let (encoding, mut fragments, mut scales) = (self.encoding, [[0; 4]; 4], [[0.0; 2]; 4]);
        for (index, row) in self.rows.iter_mut().enumerate() {
            let pairs = codes::pairs::<T>(encoding.codes, &row.words, half as usize);
            for (step, fragment) in fragments.iter_mut().enumerate() {
                let k = half * (Encoding::BLOCK / 2) + step as u32 * STEP;
                if k & (encoding.group - 1) == 0 {
                    row.factors =
                        Factors::load::<T>(encoding, row.side, k / encoding.group, defers);
                }
                fragment[index] = cast(row.factors.apply(encoding, pairs[2 * step], defers));
                fragment[index + 2] =
                    cast(row.factors.apply(encoding, pairs[2 * step + 1], defers));
                scales[step][index] = row.factors.deferred;
            }
        }
        (fragments, scales)
    }
}

impl Row {
    #[inline(always)]
    #[track_caller]
    fn new(stage: SharedPtr<u8>, row: StagedRow) -> Self {
        let words = [row.plane(stage, 0), row.plane(stage, 1)];
        Self { words, side: row.side(stage), factors: Factors::default() }
    }
}
