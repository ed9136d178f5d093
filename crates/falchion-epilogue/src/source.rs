//! A matrix that an output operation reads beside the accumulator.

use falchion_arch::global;
use falchion_core::{Float, MatrixCoord};
use falchion_warp::{Accumulator, TiledMma};

/// A matrix in global memory, in any order and at any alignment.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source<T> {
    start: *const T,
    row_stride: usize,
    column_stride: usize,
    extent: MatrixCoord,
}

impl<T: Float> Source<T> {
    /// A matrix with no elements.
    pub const EMPTY: Self = Self {
        start: core::ptr::null(),
        row_stride: 0,
        column_stride: 0,
        extent: MatrixCoord::new(0, 0),
    };

    /// The matrix at `start`, with these (row, column) strides in elements.
    ///
    /// # Safety
    /// Every element must be valid global memory in each launch that uses the result.
    pub const unsafe fn new(start: *const T, extent: MatrixCoord, strides: [usize; 2]) -> Self {
        Self { start, row_stride: strides[0], column_stride: strides[1], extent }
    }

    /// Replaces each sum of the tile at `corner` by `combine` of it and the matrix's element in the
    /// same place, or 0 past the edge.
    #[inline(always)]
    pub fn combine<M: TiledMma>(
        &self,
        accumulator: &mut Accumulator<M>,
        corner: MatrixCoord,
        combine: impl Fn(f32, f32) -> f32,
    ) {
        let first = corner + Accumulator::<M>::thread_offset();
        let (start, last) =
            (self.offset(self.start, first), corner + M::EXTENT - MatrixCoord::new(1, 1));
        if self.has_aligned_pairs(corner) && self.extent.contains(last) {
            accumulator.map_pairs(
                #[inline(always)]
                |[x, y], offset| {
                    let offset = offset.row as usize * self.row_stride + offset.column as usize;
                    // SAFETY: the whole tile is inside the matrix, and its pairs are aligned.
                    let [p, q]: [T; 2] = unsafe { global::load(start.add(offset).cast()) };
                    [combine(x, p.to_f32()), combine(y, q.to_f32())]
                },
            );
        } else {
            let inside = MatrixCoord::new(
                self.extent.row.saturating_sub(first.row),
                self.extent.column.saturating_sub(first.column),
            );
            let read = |offset| match inside.contains(offset) {
                // SAFETY: the element is inside the matrix.
                true => unsafe { global::load(self.offset(start, offset)) },
                false => T::default(),
            };
            accumulator.map_pairs(
                #[inline(always)]
                |[x, y], offset| {
                    let right = offset + MatrixCoord::new(0, 1);
                    [combine(x, read(offset).to_f32()), combine(y, read(right).to_f32())]
                },
            );
        }
    }

    #[inline(always)]
    fn has_aligned_pairs(&self, corner: MatrixCoord) -> bool {
        let is_aligned = self.offset(self.start, corner).addr().is_multiple_of(size_of::<[T; 2]>());
        self.column_stride == 1 && self.row_stride.is_multiple_of(2) && is_aligned
    }

    #[inline(always)]
    fn offset(&self, from: *const T, by: MatrixCoord) -> *const T {
        let down = (by.row as usize).wrapping_mul(self.row_stride);
        from.wrapping_add(down).wrapping_add((by.column as usize).wrapping_mul(self.column_stride))
    }
}
