//! A warpgroup's accumulator, seen by rows.

use falchion_core::MatrixCoord;

use super::WarpgroupMma;
use crate::Accumulator;

/// Each atom gives a thread parts of two rows, so it has `2 * M::REPEATS` rows, numbered from the top.
/// The rest of each lies in the same row of the three lanes beside it, in an aligned group of four.
impl<M: WarpgroupMma> Accumulator<M> {
    /// Folds the thread's part of its `row`, from left to right.
    #[inline(always)]
    pub fn fold_row<T>(&self, row: usize, mut folded: T, fold: impl Fn(T, M::Sum) -> T) -> T {
        for value in 0..Self::LEN {
            if Self::row_of(value) == row {
                folded = fold(folded, self.sums()[value as usize]);
            }
        }
        folded
    }

    /// Replaces each accumulator in the thread's part of its `row`.
    #[inline(always)]
    pub fn update_row(&mut self, row: usize, update: impl Fn(M::Sum) -> M::Sum) {
        for value in 0..Self::LEN {
            if Self::row_of(value) == row {
                let sum = &mut self.sums_mut()[value as usize];
                *sum = update(*sum);
            }
        }
    }

    /// Replaces each of the thread's accumulators, given its place in the tile.
    #[inline(always)]
    pub fn update_by_place(&mut self, update: impl Fn(MatrixCoord, M::Sum) -> M::Sum) {
        let first = Self::thread_offset();
        for value in 0..Self::LEN {
            let sum = &mut self.sums_mut()[value as usize];
            *sum = update(first + M::value_offset(value), *sum);
        }
    }

    #[inline(always)]
    fn row_of(value: u32) -> usize {
        (value / (Self::LEN / M::REPEATS) * 2 + value / M::RUN % 2) as usize
    }
}
