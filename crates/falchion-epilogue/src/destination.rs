//! The matrix that a TMA store writes.

use core::array::from_fn;
use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::{thread, warp};
use falchion_core::{Element, MatrixCoord};

use crate::Target;
use crate::form::HAS_WHOLE_ROWS;
use crate::mask::Mask;
use crate::staging::Subtile;

/// A TMA store writes whole, aligned units of this many bytes, also where a row ends inside one.
const UNIT_BYTES: usize = 16;

/// A lane reads this many rows of a tail before it writes them, so that it waits once for all.
const ROWS_IN_FLIGHT: usize = 4;

/// TMA's view of a batch of row-major matrices in global memory.
///
/// TMA would overwrite what follows a row that ends inside a 16-byte unit. So the tensor map covers the
/// *bulk* of each row, its whole units, and threads write the *tail* themselves. The default has no
/// bulk, and serves rows that are not aligned.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Destination<T> {
    bulk: TensorMap,
    bulk_extent: MatrixCoord,
    /// The mask on a batch's number: all ones, or 0 if the batches are groups of one matrix's rows.
    batch_mask: u32,
    element: PhantomData<T>,
}

/// Where a subtile goes.
#[derive(Clone, Copy)]
pub(crate) struct Spot<T> {
    /// One batch of the destination, or the rows of it up to the end of a group.
    pub matrix: Target<T>,
    pub batch: u32,
    pub corner: MatrixCoord,
    /// Whether TMA is known to [write all of the subtile](Destination::is_bulk).
    pub is_bulk: bool,
}

impl<T: Element + Pod> Destination<T> {
    /// The (contiguous, strided) box of the tensor map, which takes the 128-byte swizzle.
    pub const BOX: [u32; 2] = [Subtile::<T>::EXTENT.column, Subtile::<T>::EXTENT.row];

    /// The destination for matrices of this `extent`. If their rows have a bulk, `map` is called with
    /// the number of columns in that, and returns their tensor map, with a plane for each batch. If there
    /// `is_single` matrix, every batch goes to the first plane.
    pub fn new<Error>(
        extent: MatrixCoord,
        is_single: bool,
        map: impl FnOnce(u32) -> Result<TensorMap, Error>,
    ) -> Result<Self, Error> {
        let columns = extent.column - extent.column % (UNIT_BYTES / size_of::<T>()) as u32;
        let bulk = if columns > 0 { map(columns)? } else { TensorMap::default() };
        let batch_mask = if is_single { 0 } else { u32::MAX };
        Ok(Self {
            bulk,
            bulk_extent: MatrixCoord::new(extent.row, columns),
            batch_mask,
            element: PhantomData,
        })
    }

    /// Starts fetching the tensor map, so that the first store need not wait for it.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.bulk_extent.column > 0 {
            self.bulk.prefetch();
        }
    }

    /// Whether TMA can write all of `matrix` that lies before `end`.
    #[inline(always)]
    pub(crate) fn is_bulk(&self, matrix: &Target<T>, end: MatrixCoord) -> bool {
        (end.row <= matrix.extent().row) & (end.column <= self.bulk_extent.column)
    }

    /// Starts writing a subtile out of `buffer`. The whole warp calls this.
    #[inline(always)]
    pub(crate) fn store(&self, to: &Spot<T>, mask: Mask, buffer: SharedPtr<u8>) {
        let mut has_bulk = true;
        if !((to.is_bulk | HAS_WHOLE_ROWS.get()) & mask.has_all(to.corner, Subtile::<T>::EXTENT)) {
            self.store_tail(to, mask, buffer);
            has_bulk = to.corner.column < self.bulk_columns(to, mask);
        }
        let corner = [to.corner.column, to.corner.row, to.batch & self.batch_mask];
        if warp::elect_one() {
            if has_bulk {
                tma::store(&self.bulk, corner, buffer);
            }
            tma::commit_stores();
        }
    }

    #[inline(always)]
    fn store_tail(&self, to: &Spot<T>, mask: Mask, buffer: SharedPtr<u8>) {
        let (Spot { matrix, corner, .. }, subtile) = (to, Subtile::<T>::EXTENT);
        let start = self.bulk_columns(to, mask).max(corner.column);
        let end = matrix.extent().column.min(corner.column + subtile.column);
        if (start >= end) | !mask.has_any(*corner, subtile) {
            return;
        }
        let mut column = start + warp::lane_id();
        while column < end {
            for first in (0..thread::opaque(subtile.row)).step_by(ROWS_IN_FLIGHT) {
                let at = MatrixCoord::new(first, column - corner.column);
                let load =
                    |row| Subtile::<T>::element(buffer, at + MatrixCoord::new(row, 0)).load();
                matrix.set_down::<ROWS_IN_FLIGHT>(
                    mask,
                    *corner + at,
                    from_fn(|row| load(row as u32)),
                );
            }
            column += warp::THREADS;
        }
        warp::sync();
    }

    /// TMA cannot stop at the end of a group or at the diagonal, so a subtile across either is all tail.
    #[inline(always)]
    fn bulk_columns(&self, to: &Spot<T>, mask: Mask) -> u32 {
        let last = (to.corner.row + Subtile::<T>::EXTENT.row).min(self.bulk_extent.row);
        let is_whole =
            (last <= to.matrix.extent().row) & mask.has_all(to.corner, Subtile::<T>::EXTENT);
        if is_whole { self.bulk_extent.column } else { 0 }
    }
}
