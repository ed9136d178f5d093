//! The order in which a warp goes over its part of the tile.

use core::marker::PhantomData;

use falchion_core::MatrixCoord;
use falchion_warp::WarpMma;

use super::Interleaved;

/// The rows of one step: a warp has four lanes to a row.
pub(super) const STEP_ROWS: u32 = 8;

/// Steps of 8 rows by one group of columns, down the rows and then on to the next group.
#[derive(Debug)]
pub(super) struct Walk<M, T> {
    step: u32,
    shape: PhantomData<(M, T)>,
}

impl<M: WarpMma, T: Interleaved> Walk<M, T> {
    pub const START: Self = Self { step: 0, shape: PhantomData };
    pub const STEPS: u32 = {
        assert!(M::INSTRUCTION.m >= STEP_ROWS, "an interleaved output needs a `TensorOp`");
        assert!(
            M::EXTENT.column.is_multiple_of(T::INTERLEAVE),
            "a warp's N must be a multiple of the interleave: 32 for 8 bits, and 64 for 4 bits"
        );
        Self::STEPS_DOWN * (M::EXTENT.column / T::INTERLEAVE)
    };

    const STEPS_DOWN: u32 = M::EXTENT.row / STEP_ROWS;

    /// Where the current step starts in the warp's part.
    #[inline(always)]
    pub fn corner(&self) -> MatrixCoord {
        let (down, across) = (self.step % Self::STEPS_DOWN, self.step / Self::STEPS_DOWN);
        MatrixCoord::new(down * STEP_ROWS, across * T::INTERLEAVE)
    }

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.step >= Self::STEPS
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.step += u32::from(!self.is_over());
    }
}

impl<M, T> Clone for Walk<M, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
