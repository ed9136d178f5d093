//! A softmax over rows that arrive tile by tile.

use falchion::bf16;
use falchion::numbers::functions::{exp2, recip};
use falchion::numbers::{fma, math};
use falchion::reduction::warp::{Lanes, reduce_among};
use falchion::reduction::{Max, Sum};
use falchion::warp::{Accumulator, Repeated, WarpgroupAtom};

/// Accumulators, of which a thread has parts of two rows.
type Rows<Atom> = Accumulator<Repeated<Atom, 1>>;

/// The lanes that share a row of an accumulator.
const ROW: Lanes = Lanes::adjacent(4);

/// The shift stays while no weight passes 2 to this power, so that few steps have anything to correct.
const HEADROOM: f32 = 8.0;

/// What a thread remembers of its two rows. A score's weight is 2^(score · `scale` − `shift`).
pub struct Softmax {
    scale: f32,
    /// A scaled score within [`HEADROOM`] of the largest so far, so that no weight overflows.
    shift: [f32; 2],
    /// The sum of the thread's own weights so far.
    total: [f32; 2],
}

impl Softmax {
    #[inline(always)]
    pub fn new(scale: f32) -> Self {
        Self { scale, shift: [f32::NEG_INFINITY; 2], total: [0.0; 2] }
    }

    /// Turns scores into weights, and returns the factor by which each row's earlier weights shrink.
    #[inline(always)]
    pub fn weigh(&mut self, scores: &mut Rows<impl WarpgroupAtom<ElementA = bf16>>) -> [f32; 2] {
        let mut factors = [1.0; 2];
        for (row, factor) in factors.iter_mut().enumerate() {
            let largest = reduce_among(Max, scores.fold_row(row, f32::MIN, math::max), ROW);
            let peak = largest * self.scale;
            let shift = if peak > self.shift[row] + HEADROOM { peak } else { self.shift[row] };
            scores.update_row(row, |score| exp2(fma(score, self.scale, -shift)));
            *factor = exp2(self.shift[row] - shift);
            self.total[row] = scores.fold_row(row, self.total[row] * *factor, math::add);
            self.shift[row] = shift;
        }
        factors
    }

    /// The factor that makes each row's weights add up to 1.
    #[inline(always)]
    pub fn finish(self) -> [f32; 2] {
        let [upper, lower] = self.total;
        [recip(reduce_among(Sum, upper, ROW)), recip(reduce_among(Sum, lower, ROW))]
    }
}

/// Multiplies each of a thread's two rows by its factor.
#[inline(always)]
pub fn scale_rows(accumulators: &mut Rows<impl WarpgroupAtom<ElementA = bf16>>, factors: [f32; 2]) {
    accumulators.update_row(0, |sum| sum * factors[0]);
    accumulators.update_row(1, |sum| sum * factors[1]);
}
