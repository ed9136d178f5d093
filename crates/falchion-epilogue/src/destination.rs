//! The matrix that a bulk store writes.

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::warp;
use falchion_core::{Element, MatrixCoord};

use crate::Target;
use crate::staging::Slice;

/// A bulk store writes whole, aligned units of this many bytes, also where a row ends inside one.
const UNIT_BYTES: usize = 16;

/// A row-major matrix in global memory.
///
/// The copy engine would overwrite what follows a row that ends inside a 16-byte unit. So the tensor
/// map covers the *bulk* of each row, its whole units, and threads write the *tail* themselves. Rows
/// that are not aligned are all tail.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Destination<T> {
    bulk: TensorMap,
    bulk_columns: u32,
    matrix: Target<T>,
}

impl<T: Element + Pod> Destination<T> {
    /// The (contiguous, strided) box of the tensor map, which takes the 128-byte swizzle.
    pub const BOX: [u32; 2] = [Slice::<T>::EXTENT.column, Slice::<T>::EXTENT.row];

    /// The destination for `matrix`. If its rows have a bulk, `map` is called with the number of
    /// columns in that, and returns their tensor map.
    pub fn new<Error>(
        matrix: Target<T>,
        map: impl FnOnce(u32) -> Result<TensorMap, Error>,
    ) -> Result<Self, Error> {
        let (columns, unit) = (matrix.extent().column, (UNIT_BYTES / size_of::<T>()) as u32);
        let bulk_columns = if matrix.is_aligned_to(unit) { columns - columns % unit } else { 0 };
        let bulk = if bulk_columns > 0 { map(bulk_columns)? } else { TensorMap::default() };
        Ok(Self { bulk, bulk_columns, matrix })
    }

    /// Starts fetching the tensor map, so that the first store need not wait for it.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.bulk_columns > 0 {
            self.bulk.prefetch();
        }
    }

    /// Starts copying the bulk of the box at `corner` out of `buffer`. One thread calls this.
    #[inline(always)]
    pub(crate) fn store_bulk(&self, corner: MatrixCoord, buffer: SharedPtr<u8>) {
        if corner.column < self.bulk_columns {
            tma::store(&self.bulk, [corner.column, corner.row], buffer);
        }
        tma::commit_stores();
    }

    /// Writes the tail of the box at `corner` out of `buffer`. The whole warp calls this.
    #[inline(always)]
    pub(crate) fn store_tail(&self, corner: MatrixCoord, buffer: SharedPtr<u8>) {
        let (extent, slice) = (self.matrix.extent(), Slice::<T>::EXTENT);
        let end = extent.column.min(corner.column + slice.column);
        if self.bulk_columns >= end {
            return;
        }
        let rows = extent.row.saturating_sub(corner.row).min(slice.row);
        for row in 0..rows {
            let mut column = self.bulk_columns.max(corner.column) + warp::lane_id();
            while column < end {
                let at = MatrixCoord::new(row, column - corner.column);
                self.matrix.set(corner + at, Slice::<T>::element(buffer, at).load());
                column += warp::THREADS;
            }
        }
    }
}
