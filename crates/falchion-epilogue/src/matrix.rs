//! C and D in global memory, as threads read and write them.
//!
//! A block that lies inside its matrix, with aligned runs, moves a run at a time and with no checks.
//! Any other moves element by element.

use bytemuck::Pod;
use falchion_arch::global;
use falchion_core::{Array, Element, MatrixCoord, typenum::Unsigned};

use crate::runs::{Pattern, runs_of, runs_of_mut, with_run};

/// A matrix that an output operation reads, in any order and with any leading dimension.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source<T> {
    start: *const T,
    row_stride: usize,
    column_stride: usize,
    extent: MatrixCoord,
}

/// A row-major matrix that an epilogue writes, with any leading dimension.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Target<T>(Source<T>);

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
    pub fn get(&self, position: MatrixCoord) -> T {
        self.element(self.step(self.start, position), self.extent.contains(position))
    }

    /// The calling thread's elements of the block at `corner`.
    #[inline(always)]
    pub(crate) fn load<P: Pattern>(&self, corner: MatrixCoord) -> Array<T, P::Len> {
        let (first, inside) = self.beyond(corner + P::thread_offset());
        let mut values = Array::ZERO;
        if self.has_whole_runs::<P>(corner) {
            with_run!(P::RUN as usize * size_of::<T>(), |Run| {
                for (index, run) in (0..).zip(runs_of_mut::<Run, _, _>(&mut values)) {
                    // SAFETY: the block is inside the matrix, and its runs are aligned.
                    *run = unsafe { global::load(self.run::<P>(first, index).cast()) };
                }
            });
        } else {
            for index in 0..P::Len::U32 {
                let offset = P::offset(index);
                let value = self.element(self.step(first, offset), inside.contains(offset));
                values.set(index as usize, value);
            }
        }
        values
    }

    #[inline(always)]
    fn element(&self, address: *const T, is_inside: bool) -> T {
        // SAFETY: the element is inside the matrix.
        if is_inside { unsafe { global::load(address) } } else { T::default() }
    }

    /// The address of `position`, and how much of the matrix lies there and beyond.
    #[inline(always)]
    fn beyond(&self, position: MatrixCoord) -> (*const T, MatrixCoord) {
        let rows = self.extent.row.saturating_sub(position.row);
        let columns = self.extent.column.saturating_sub(position.column);
        (self.step(self.start, position), MatrixCoord::new(rows, columns))
    }

    /// Blocks start at a multiple of a run. The answer is the same for all their threads.
    #[inline(always)]
    fn has_whole_runs<P: Pattern>(&self, corner: MatrixCoord) -> bool {
        self.is_aligned_to(P::RUN)
            & self.extent.contains(corner + P::EXTENT - MatrixCoord::new(1, 1))
    }

    #[inline(always)]
    fn is_aligned_to(&self, run: u32) -> bool {
        (self.column_stride == 1)
            & self.row_stride.is_multiple_of(run as usize)
            & self.start.addr().is_multiple_of(run as usize * size_of::<T>())
    }

    /// Where a thread's run number `index` starts, if the matrix is row-major.
    #[inline(always)]
    fn run<P: Pattern>(&self, first: *const T, index: u32) -> *const T {
        let offset = P::offset(index * P::RUN);
        first.wrapping_add(offset.row as usize * self.row_stride + offset.column as usize)
    }

    #[inline(always)]
    fn step(&self, from: *const T, by: MatrixCoord) -> *const T {
        let down = (by.row as usize).wrapping_mul(self.row_stride);
        from.wrapping_add(down).wrapping_add((by.column as usize).wrapping_mul(self.column_stride))
    }
}

impl<T: Element + Pod> Target<T> {
    /// The matrix at `start`, whose rows are `ld` elements apart.
    ///
    /// # Safety
    /// As for [`Source::new`]. In those launches each element is written by one thread, and only that
    /// one may read it.
    #[inline(always)]
    pub const unsafe fn new(start: *mut T, extent: MatrixCoord, ld: usize) -> Self {
        Self(Source { start, row_stride: ld, column_stride: 1, extent })
    }

    /// The number of rows and columns.
    #[inline(always)]
    pub const fn extent(&self) -> MatrixCoord {
        self.0.extent
    }

    /// Writes the element at `position`, unless it is past the edge.
    #[inline(always)]
    pub fn set(&self, position: MatrixCoord, value: T) {
        let matrix = self.matrix();
        if matrix.extent.contains(position) {
            // SAFETY: the element is inside the matrix.
            unsafe { global::store(matrix.step(matrix.start, position).cast_mut(), value) };
        }
    }

    /// Writes the calling thread's elements of the block at `corner`.
    #[inline(always)]
    pub(crate) fn store<P: Pattern>(&self, corner: MatrixCoord, values: &Array<T, P::Len>) {
        let matrix = self.matrix();
        let (first, inside) = matrix.beyond(corner + P::thread_offset());
        if matrix.has_whole_runs::<P>(corner) {
            with_run!(P::RUN as usize * size_of::<T>(), |Run| {
                for (index, &run) in (0..).zip(runs_of::<Run, _, _>(values)) {
                    // SAFETY: the block is inside the matrix, and its runs are aligned.
                    unsafe { global::store(matrix.run::<P>(first, index).cast_mut().cast(), run) };
                }
            });
        } else {
            for index in 0..P::Len::U32 {
                let (offset, value) = (P::offset(index), values.get(index as usize));
                if inside.contains(offset) {
                    // SAFETY: the element is inside the matrix.
                    unsafe { global::store(matrix.step(first, offset).cast_mut(), value) };
                }
            }
        }
    }

    /// The same matrix, with a column stride that the compiler knows.
    #[inline(always)]
    fn matrix(&self) -> Source<T> {
        Source { column_stride: 1, ..self.0 }
    }
}
