//! The vectors and matrices that a fusion's struct holds, or the arguments of a mainloop's parts.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{Element, MatrixCoord};

use crate::Projection;
use crate::operand::Operand;

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident: $marker:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $name<'a, T>(pub(crate) Operand<'a>, PhantomData<$marker>);
    )*};
}

operands! {
    /// A vector in device memory to read, from a `Slice` or a `&Buffer`. All batches share it.
    Vector: T;
    /// A vector in device memory to reduce into, from a `SliceMut` or a `&mut Buffer`. All batches share it.
    ///
    /// It can be copied, so it cannot be sent to another thread.
    ///
    /// ```compile_fail,E0277
    /// fn send(vector: falchion_epilogue::fusion::VectorMut<f32>) -> impl Send { vector }
    /// ```
    VectorMut: *mut T;
    /// A matrix in device memory to read, in either order, from a `MatrixView`. All batches share it.
    Matrix: T;
    /// A matrix in device memory to write, in either order, from a `MatrixViewMut`.
    ///
    /// It can be copied, so it cannot be sent to another thread.
    ///
    /// ```compile_fail,E0277
    /// fn send(matrix: falchion_epilogue::fusion::MatrixMut<f32>) -> impl Send { matrix }
    /// ```
    MatrixMut: *mut T;
}

impl<'a, T: Element + Pod> Vector<'a, T> {
    /// In device code: entry `index` of this `batch` or group, or 0 past the end.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, batch: u32, index: u32) -> T {
        // SAFETY: it was made of elements `T`, and whoever launched the kernel claimed its memory.
        unsafe { self.0.source(batch, Projection::PER_COLUMN) }.get(MatrixCoord::new(0, index))
    }

    #[doc(hidden)]
    pub fn erased(self) -> Operand<'a> {
        self.0
    }
}

impl<'a, T: Element + Pod> Matrix<'a, T> {
    /// In device code: the element at `row` and `column` of this `batch` or group, or 0 past an edge.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, batch: u32, row: u32, column: u32) -> T {
        // SAFETY: it was made of elements `T`, and whoever launched the kernel claimed its memory.
        unsafe { self.0.source(batch, Projection::PER_ELEMENT) }.get(MatrixCoord::new(row, column))
    }

    #[doc(hidden)]
    pub fn erased(self) -> Operand<'a> {
        self.0
    }
}

impl<'a, T> MatrixMut<'a, T> {
    #[doc(hidden)]
    pub fn erased(self) -> Operand<'a> {
        self.0
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_arch::runtime::{Buffer, MatrixView, MatrixViewMut, Slice, SliceMut};

    use super::*;

    fn shared<T: Pod>(slice: Slice<'_, T>) -> Operand<'_> {
        let row = MatrixView::row_major(slice, 1, slice.len(), slice.len());
        Operand::new(row.expect("a slice is a row"), 0)
    }

    fn each_row<T: Pod>(rows: MatrixView<'_, T>) -> Operand<'_> {
        let mut operand = Operand::new(rows, rows.row_stride());
        (operand.batches, operand.extent.row) = (operand.extent.row, 1);
        operand
    }

    impl<'a, T: Pod> Vector<'a, T> {
        /// A vector for each batch or group: the rows of a matrix.
        pub fn batched(rows: MatrixView<'a, T>) -> Self {
            Self(each_row(rows), PhantomData)
        }
    }

    impl<'a, T: Pod> VectorMut<'a, T> {
        /// A vector for each batch or group: the rows of a matrix.
        pub fn batched(rows: MatrixViewMut<'a, T>) -> Self {
            Self(each_row(rows.into_view()), PhantomData)
        }
    }

    impl<'a, T: Pod> Matrix<'a, T> {
        /// A matrix for each batch. The others follow `first`, `stride` elements apart, in its slice.
        pub fn batched(first: MatrixView<'a, T>, stride: usize) -> Self {
            Self(Operand::new(first, stride), PhantomData)
        }
    }

    impl<'a, T: Pod> MatrixMut<'a, T> {
        /// As [`Matrix::batched`]. The batches must not overlap.
        pub fn batched(first: MatrixViewMut<'a, T>, stride: usize) -> Self {
            Self(Operand::new(first.into_view(), stride), PhantomData)
        }
    }

    macro_rules! conversions {
        ($($name:ident from $source:ty = |$value:ident| $operand:expr;)*) => {$(
            impl<'a, T: Pod> From<$source> for $name<'a, T> {
                fn from($value: $source) -> Self {
                    Self($operand, PhantomData)
                }
            }
        )*};
    }

    conversions! {
        Vector from Slice<'a, T> = |slice| shared(slice);
        Vector from &'a Buffer<T> = |buffer| shared(buffer.as_slice());
        VectorMut from SliceMut<'a, T> = |slice| shared(slice.into_slice());
        VectorMut from &'a mut Buffer<T> = |buffer| shared(buffer.as_slice());
        Matrix from MatrixView<'a, T> = |view| Operand::new(view, 0);
        MatrixMut from MatrixViewMut<'a, T> = |view| Operand::new(view.into_view(), 0);
    }
}
