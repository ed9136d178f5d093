//! A thread's walk over C or D.

use bytemuck::cast;
use falchion_arch::{global, warp};
use falchion_core::typenum::Unsigned;
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_warp::WarpMma;

use super::Interleaved;
use super::walk::Walk;

/// The runs in one row of a group.
const RUNS: u32 = 4;

/// A thread's elements of C or D, a step at a time.
pub trait OutputTileIterator {
    /// The elements of the matrix.
    type Element: Element;
    /// The elements in a step.
    type Len: Length;

    /// Where element number `index` of the current step lies in the matrix.
    fn position(&self, index: u32) -> MatrixCoord;

    /// The rows and columns of the matrix.
    fn extent(&self) -> MatrixCoord;

    /// Reads the current step, or zeros past the edge.
    fn load(&self) -> Array<Self::Element, Self::Len>;

    /// Writes the current step, but nothing past the edge.
    fn store(&self, values: Array<Self::Element, Self::Len>);

    /// Moves to the next step.
    fn advance(&mut self);
}

/// Walks the part that a warp with the product `M` has of a packed
/// [`ColumnMajorInterleaved`](falchion_layout::ColumnMajorInterleaved) matrix.
///
/// A step is 8 rows of one group, which are 256 contiguous bytes, and lane λ moves run λ % 4 of row
/// λ / 4 with one 64-bit access. Steps go down the rows, and then on to the next group.
#[derive(Debug)]
pub struct InterleavedTileIterator<M, T> {
    /// The lane's first run, its position, and how much of the matrix lies there and beyond.
    first: *mut u64,
    origin: MatrixCoord,
    inside: MatrixCoord,
    extent: MatrixCoord,
    walk: Walk<M, T>,
}

impl<M: WarpMma, T: Interleaved> InterleavedTileIterator<M, T> {
    /// The calling thread's iterator, for the warp whose part starts at `corner`. A matrix with an
    /// empty `extent` reads as zeros, whatever its `start`.
    ///
    /// # Safety
    /// - `start` must be the matrix in global memory, aligned to 8 bytes, and writable if
    ///   [`store`](OutputTileIterator::store) is called.
    /// - The columns of `extent` and of `corner` must be multiples of the interleave.
    /// - No other warp may write this part, nor read it if this one writes.
    #[inline(always)]
    pub unsafe fn new(start: *mut u8, extent: MatrixCoord, corner: MatrixCoord) -> Self {
        let lane = warp::lane_id();
        let origin = corner + MatrixCoord::new(lane / RUNS, lane % RUNS * T::Run::U32);
        let inside = MatrixCoord::new(
            extent.row.saturating_sub(origin.row),
            extent.column.saturating_sub(origin.column),
        );
        let first = Self::step(start.cast(), extent.row, corner).wrapping_add(lane as usize);
        Self { first, origin, inside, extent, walk: Walk::START }
    }

    /// The current run, if it is inside the warp's part and the matrix.
    #[inline(always)]
    fn run(&self) -> Option<*mut u64> {
        let corner = self.walk.corner();
        let is_inside = self.inside.contains(corner) & !self.walk.is_over();
        is_inside.then_some(Self::step(self.first, self.extent.row, corner))
    }

    #[inline(always)]
    fn step(from: *mut u64, rows: u32, by: MatrixCoord) -> *mut u64 {
        let lines = (by.column / T::INTERLEAVE) as usize * rows as usize + by.row as usize;
        from.wrapping_add(lines * RUNS as usize)
    }
}

impl<M: WarpMma, T: Interleaved> OutputTileIterator for InterleavedTileIterator<M, T> {
    type Element = T;
    type Len = T::Run;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.origin + self.walk.corner() + MatrixCoord::new(0, index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.extent
    }

    #[inline(always)]
    fn load(&self) -> Array<T, T::Run> {
        let Some(run) = self.run() else { return Array::ZERO };
        // SAFETY: the run is inside the matrix, and aligned.
        cast(unsafe { global::load(run) })
    }

    #[inline(always)]
    fn store(&self, values: Array<T, T::Run>) {
        if let Some(run) = self.run() {
            // SAFETY: the run is inside the matrix, aligned, and this lane's alone.
            unsafe { global::store(run, cast(values)) };
        }
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.walk.advance();
    }
}

impl<M, T> Clone for InterleavedTileIterator<M, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { walk: self.walk.clone(), ..*self }
    }
}
