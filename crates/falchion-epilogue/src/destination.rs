//! The matrix that a bulk store writes.

use falchion_arch::global;
use falchion_arch::shared::SharedPtr;
use falchion_arch::tma::{self, TensorMap};
use falchion_core::{Float, MatrixCoord};

use crate::staging::Slice;

/// A bulk store writes whole units of this many bytes, also where a row ends inside one.
const UNIT_BYTES: u32 = 16;

/// A row-major matrix in global memory, whose rows start at multiples of 16 bytes.
///
/// The copy engine would overwrite what follows a row that ends inside a 16-byte unit. So the tensor
/// map covers the *bulk* of each row, its whole units, and threads write the *tail* themselves.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Destination<T> {
    bulk: TensorMap,
    start: *mut T,
    ld: usize,
    extent: MatrixCoord,
}

impl<T: Float> Destination<T> {
    /// The (contiguous, strided) box of the tensor map, which takes the 128-byte swizzle.
    pub const BOX: [u32; 2] = [Slice::<T>::EXTENT.column, Slice::<T>::EXTENT.row];

    /// How many of a row's `columns` the tensor map covers.
    #[inline(always)]
    pub const fn bulk_columns(columns: u32) -> u32 {
        columns - columns % (UNIT_BYTES / size_of::<T>() as u32)
    }

    /// The matrix at `start`. `bulk` maps its [`bulk_columns`](Self::bulk_columns) and is not
    /// used if there are none.
    ///
    /// # Safety
    /// Every element must be valid global memory in each launch that uses the result.
    pub const unsafe fn new(
        bulk: TensorMap,
        start: *mut T,
        ld: usize,
        extent: MatrixCoord,
    ) -> Self {
        Self { bulk, start, ld, extent }
    }

    /// Starts fetching the tensor map, so that the first store need not wait for it.
    #[inline(always)]
    pub fn prefetch(&self) {
        if Self::bulk_columns(self.extent.column) > 0 {
            self.bulk.prefetch();
        }
    }

    /// Starts copying the bulk of the box at `corner` out of `buffer`. One thread calls this.
    #[inline(always)]
    pub(crate) fn store_bulk(&self, corner: MatrixCoord, buffer: SharedPtr<u8>) {
        if corner.column < Self::bulk_columns(self.extent.column) {
            tma::store(&self.bulk, [corner.column, corner.row], buffer);
        }
        tma::commit_stores();
    }

    /// Whether any of the `width` columns from `first` on are in the tail.
    #[inline(always)]
    pub(crate) fn has_tail_in(&self, first: u32, width: u32) -> bool {
        let bulk = Self::bulk_columns(self.extent.column);
        bulk < self.extent.column && bulk.wrapping_sub(first) < width
    }

    /// Writes the tail of one row, with `element` giving the value for a column.
    #[inline(always)]
    pub(crate) fn store_tail(&self, row: u32, element: impl Fn(u32) -> T) {
        let (mut column, end) = (Self::bulk_columns(self.extent.column), self.extent.column);
        while row < self.extent.row && column < end {
            let offset = row as usize * self.ld + column as usize;
            // SAFETY: the element is inside the matrix, and one thread has its row of the tile.
            unsafe { global::store(self.start.add(offset), element(column)) };
            column += 1;
        }
    }
}
