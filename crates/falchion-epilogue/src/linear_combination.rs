//! The output operation of BLAS.

use falchion_core::{Float, MatrixCoord, fma};
use falchion_warp::{Accumulator, TiledMma};

use crate::{OutputOp, Source};

/// D = α·sum + β·C, in f32. When β is 0, C is not read.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LinearCombination<T> {
    alpha: f32,
    beta: f32,
    c: Source<T>,
}

impl<T: Float> LinearCombination<T> {
    /// The operation with these scalars. C may be the same memory as D.
    pub const fn new(alpha: f32, beta: f32, c: Source<T>) -> Self {
        Self { alpha, beta, c }
    }
}

impl<T: Float> OutputOp for LinearCombination<T> {
    type Output = T;

    #[inline(always)]
    fn apply<M: TiledMma>(&self, accumulator: &mut Accumulator<M>, corner: MatrixCoord) {
        let (alpha, beta) = (self.alpha, self.beta);
        if beta != 0.0 {
            self.c.combine(accumulator, corner, |sum, c| fma(alpha, sum, beta * c));
        } else if alpha != 1.0 {
            accumulator.map_pairs(|[x, y], _| [alpha * x, alpha * y]);
        }
    }
}
