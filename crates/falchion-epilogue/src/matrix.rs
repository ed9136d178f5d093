//! Matrices in global memory, as the threads of an epilogue read and write them.
//!
//! A block whose runs are aligned, and each wholly inside or outside its matrix, moves a run at a time. Any other
//! moves element by element.

use bytemuck::Pod;
use falchion_arch::global;
use falchion_core::{Array, Element, MatrixCoord, typenum::Unsigned};

use crate::Projection;
use crate::form::HAS_WHOLE_ROWS;
use crate::mask::Mask;
use crate::runs::{Pattern, Place, runs_of, runs_of_mut, with_run};

/// A matrix that an output operation reads, in any order and with any leading dimension.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source<T> {
    start: *const T,
    row_stride: usize,
    column_stride: usize,
    extent: MatrixCoord,
}

/// A matrix that an epilogue writes.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Target<T>(Source<T>);

/// C and D of one batch, or their rows up to the end of one group.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Batch<T> {
    /// The number of the batch or group.
    pub index: u32,
    /// C.
    pub c: Source<T>,
    /// D.
    pub d: Target<T>,
}

impl<T> Batch<T> {
    /// The batch with this number. For a [`TmaStore`](crate::TmaStore), `d` is row-major.
    #[inline(always)]
    pub const fn new(index: u32, c: Source<T>, d: Target<T>) -> Self {
        Self { index, c, d }
    }
}

impl<T> Source<T> {
    /// The first byte of each element.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> Source<u8> {
        let [row_stride, column_stride] =
            [self.row_stride, self.column_stride].map(|stride| stride.wrapping_mul(size_of::<T>()));
        Source { start: self.start.cast(), row_stride, column_stride, extent: self.extent }
    }
}

impl<T: Element + Pod> Source<T> {
    /// A matrix with no elements, which reads as zeros.
    pub const EMPTY: Self = Self {
        start: core::ptr::null(),
        row_stride: 0,
        column_stride: 0,
        extent: MatrixCoord::new(0, 0),
    };

    /// The matrix at `start`, with these (row, column) strides in elements.
    ///
    /// # Safety
    /// Every element must be valid global memory, aligned to its size, in each launch that uses the
    /// result.
    #[inline(always)]
    pub const unsafe fn new(start: *const T, extent: MatrixCoord, strides: [usize; 2]) -> Self {
        Self { start, row_stride: strides[0], column_stride: strides[1], extent }
    }

    /// The element at `position`, or 0 past the edge.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, position: MatrixCoord) -> T {
        self.get_within(Mask::ALL, position)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn get_within(&self, mask: Mask, position: MatrixCoord) -> T {
        let (address, is_inside) = self.locate(position);
        // SAFETY: only an element inside the matrix is read.
        unsafe { global::load_or_zero(address, is_inside & mask.has(position)) }
    }

    /// The counterparts of the calling thread's elements of a block.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(crate) fn load<P: Pattern>(&self, place: Place, at: Projection) -> Array<T, P::Len> {
        if self.has_whole_runs::<P>(place, at) & at.mask().has_all(place.first, P::EXTENT) {
            // SAFETY: the block was just found to have whole runs.
            return unsafe { self.load_runs::<P>(place, at, true) };
        }
        let (first, inside) = self.beyond(at.of(place.first));
        let (mut values, mask) = (Array::ZERO, at.mask());
        for index in 0..P::Len::U32 {
            let offset = at.of(P::offset(index));
            let is_read = inside.contains(offset) & mask.has(place.first + offset);
            // SAFETY: only an element inside the matrix is read.
            let value = unsafe { global::load_or_zero(self.step(first, offset), is_read) };
            values.set(index as usize, value);
        }
        values
    }

    /// As [`load`](Self::load) if the block `is_whole`, and otherwise zeros.
    ///
    /// # Safety
    /// If `is_whole`, the block must [have whole runs](Self::has_whole_runs).
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(crate) unsafe fn load_runs<P: Pattern>(
        &self,
        place: Place,
        at: Projection,
        is_whole: bool,
    ) -> Array<T, P::Len> {
        let ((first, inside), mut values) = (self.packed().beyond(at.of(place.first)), Array::ZERO);
        with_run!(Self::run_len::<P>() as usize * size_of::<T>(), |Run| {
            for (index, run) in (0..).zip(runs_of_mut::<Run, _, _>(&mut values)) {
                let offset = Self::run::<P>(index, at);
                let address = self.packed().step(first, offset).cast();
                // SAFETY: a run that starts inside the matrix is aligned, and ends inside it.
                *run = unsafe { global::load_or_zero(address, is_whole & inside.contains(offset)) };
            }
        });
        values
    }

    /// The address of `position`, and whether that is inside the matrix.
    #[inline(always)]
    pub(crate) fn locate(&self, position: MatrixCoord) -> (*const T, bool) {
        (self.step(self.start, position), self.extent.contains(position))
    }

    /// The address of `position`, and how much of the matrix lies there and beyond.
    #[inline(always)]
    fn beyond(&self, position: MatrixCoord) -> (*const T, MatrixCoord) {
        let rows = self.extent.row.saturating_sub(position.row);
        let columns = self.extent.column.saturating_sub(position.column);
        (self.step(self.start, position), MatrixCoord::new(rows, columns))
    }

    /// The neighbours that one access moves.
    const fn run_len<P: Pattern>() -> u32 {
        let most = 16 / size_of::<T>() as u32;
        if P::RUN < most { P::RUN } else { most }
    }

    /// Whether a block can move in whole runs. Blocks start at a multiple of a run, so all of a block's
    /// threads get the same answer.
    #[inline(always)]
    pub(crate) fn has_whole_runs<P: Pattern>(&self, place: Place, at: Projection) -> bool {
        let last = at.of(place.corner + P::EXTENT - MatrixCoord::new(1, 1));
        at.keeps_runs() & self.has_runs(1, const { Self::run_len::<P>() }, last.column)
    }

    /// Whether the columns are `stride` apart, and up to column `last` the rows are made of aligned runs of this
    /// many columns, none of which crosses the edge.
    #[inline(always)]
    pub(crate) fn has_runs(&self, stride: usize, run: u32, last: u32) -> bool {
        let (columns, length) = (self.extent.column, run as usize * stride);
        HAS_WHOLE_ROWS.get()
            | ((self.column_stride == stride)
                & self.row_stride.is_multiple_of(length)
                & self.start.addr().is_multiple_of(length * size_of::<T>())
                & ((last < columns) | columns.is_multiple_of(run)))
    }

    /// Whether `position` is inside the matrix.
    #[inline(always)]
    pub(crate) fn contains(&self, position: MatrixCoord) -> bool {
        self.extent.contains(position)
    }

    /// The matrix, if it is row-major, in a form that tells the compiler so.
    #[inline(always)]
    fn packed(&self) -> Self {
        Self { column_stride: 1, ..*self }
    }

    /// Where a thread's run number `index` lies, from its first.
    #[inline(always)]
    fn run<P: Pattern>(index: u32, at: Projection) -> MatrixCoord {
        at.of(P::offset(index * const { Self::run_len::<P>() }))
    }

    #[inline(always)]
    fn step(&self, from: *const T, by: MatrixCoord) -> *const T {
        let down = (by.row as usize).wrapping_mul(self.row_stride);
        from.wrapping_add(down).wrapping_add((by.column as usize).wrapping_mul(self.column_stride))
    }
}

impl<T: Element + Pod> Target<T> {
    /// The row-major matrix at `start`, whose rows are `ld` elements apart.
    ///
    /// # Safety
    /// As for [`Source::new`]. In those launches each element is written by one thread, and only that
    /// one may read it.
    #[inline(always)]
    pub const unsafe fn new(start: *mut T, extent: MatrixCoord, ld: usize) -> Self {
        // SAFETY: the conditions are the same.
        unsafe { Self::strided(start, extent, [ld, 1]) }
    }

    /// The matrix at `start`, with these (row, column) strides in elements.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    #[inline(always)]
    pub const unsafe fn strided(start: *mut T, extent: MatrixCoord, strides: [usize; 2]) -> Self {
        // SAFETY: the caller's promise is the stronger one.
        Self(unsafe { Source::new(start, extent, strides) })
    }

    /// The number of rows and columns.
    #[inline(always)]
    pub const fn extent(&self) -> MatrixCoord {
        self.0.extent
    }

    /// Writes the element at `position`, unless it is past the edge.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, position: MatrixCoord, value: T) {
        self.set_within(Mask::ALL, position, value);
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn set_within(&self, mask: Mask, position: MatrixCoord, value: T) {
        let (address, is_inside) = self.0.locate(position);
        // SAFETY: only an element inside the matrix is written.
        unsafe { global::store_if(address.cast_mut(), value, is_inside & mask.has(position)) };
    }

    /// Whether the matrix's rows are whole, aligned vectors of 16 bytes.
    #[inline(always)]
    pub(crate) fn has_whole_vectors(&self) -> bool {
        self.0.has_runs(1, 16 / size_of::<T>() as u32, u32::MAX)
    }

    /// Writes the vector that starts `further` to the right of `position`, unless it is past the edge.
    ///
    /// # Safety
    /// The matrix must [have whole vectors](Self::has_whole_vectors), and one must start there.
    #[inline(always)]
    pub(crate) unsafe fn set_vector(&self, position: MatrixCoord, further: u32, vector: [u32; 4]) {
        let (first, inside) = self.0.packed().beyond(position);
        let address = first.wrapping_add(further as usize).cast_mut().cast();
        // SAFETY: a vector that starts inside the matrix ends inside it.
        unsafe { global::store_if(address, vector, inside.contains(MatrixCoord::new(0, further))) };
    }

    /// Writes the elements from `position` downwards, but none past the edge or outside the `mask`.
    #[inline(always)]
    pub(crate) fn set_down<const N: usize>(
        &self,
        mask: Mask,
        position: MatrixCoord,
        values: [T; N],
    ) {
        let (mut address, inside) = self.0.beyond(position);
        for (row, &value) in (0..).zip(&values) {
            let below = MatrixCoord::new(row, 0);
            let is_inside = inside.contains(below) & mask.has(position + below);
            // SAFETY: only an element inside the matrix is written.
            unsafe { global::store_if(address.cast_mut(), value, is_inside) };
            address = address.wrapping_add(self.0.row_stride);
        }
    }

    /// Writes the counterparts of the calling thread's elements of a block.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(crate) fn store<P: Pattern>(
        &self,
        place: Place,
        at: Projection,
        values: &Array<T, P::Len>,
    ) {
        let matrix = &self.0;
        if matrix.has_whole_runs::<P>(place, at) & at.mask().has_all(place.first, P::EXTENT) {
            let (first, inside) = matrix.packed().beyond(at.of(place.first));
            with_run!(Source::<T>::run_len::<P>() as usize * size_of::<T>(), |Run| {
                for (index, &run) in (0..).zip(runs_of::<Run, _, _>(values)) {
                    let offset = Source::<T>::run::<P>(index, at);
                    let address = matrix.packed().step(first, offset).cast_mut().cast();
                    // SAFETY: a run that starts inside the matrix is aligned, and ends inside it.
                    unsafe { global::store_if(address, run, inside.contains(offset)) };
                }
            });
        } else {
            let ((first, inside), mask) = (matrix.beyond(at.of(place.first)), at.mask());
            for index in 0..P::Len::U32 {
                let (offset, value) = (at.of(P::offset(index)), values.get(index as usize));
                if at.keeps(index) {
                    let address = matrix.step(first, offset).cast_mut();
                    let is_written = inside.contains(offset) & mask.has(place.first + offset);
                    // SAFETY: only an element inside the matrix is written.
                    unsafe { global::store_if(address, value, is_written) };
                }
            }
        }
    }
}
