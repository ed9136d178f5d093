//! A matrix or a batch of them on the device.

use anyhow::Result;
use falchion::{DeviceMatrix, MatrixView, MatrixViewMut, Stream};

use super::number::Number;
use super::shape::Shape;

/// Matrices that lie one below the other in a tall one, so that all have aligned lines.
pub struct Stack<T> {
    lines: DeviceMatrix<T>,
    /// The matrices as they lie: row-major.
    stored: Shape,
    /// Whether they stand for their transposes.
    is_transposed: bool,
}

impl<T: Number> Stack<T> {
    pub fn zeros(stream: &Stream, stored: Shape) -> Result<Self> {
        let [rows, columns] = stored.extent;
        let lines = DeviceMatrix::zeros(stream, stored.matrices() * rows, columns)?;
        Ok(Self { lines, stored, is_transposed: false })
    }

    /// A copy of `elements`, which come matrix after matrix, each by rows or else `by_columns`.
    pub fn upload(stream: &Stream, shape: Shape, by_columns: bool, elements: &[T]) -> Result<Self> {
        let stored = shape.transposed_if(by_columns);
        let [rows, columns] = stored.extent;
        let lines = DeviceMatrix::from_slice(stream, stored.matrices() * rows, columns, elements)?;
        Ok(Self { lines, stored, is_transposed: by_columns })
    }

    /// The first matrix.
    pub fn first(&self) -> Result<MatrixView<'_, T>> {
        let [rows, columns] = self.stored.extent;
        let view = self.lines.view().window(0..rows, 0..columns)?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    /// The first matrix, for writing.
    pub fn first_mut(&mut self) -> Result<MatrixViewMut<'_, T>> {
        let [rows, columns] = self.stored.extent;
        let view = self.lines.view_mut().window(0..rows, 0..columns)?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    /// The elements from one matrix to the next. It is 0 for a single one, which all batches share.
    pub fn stride(&self) -> usize {
        match self.stored.matrices() {
            1 => 0,
            _ => self.stored.extent[0] * self.lines.view().row_stride(),
        }
    }

    /// The elements in the order that they lie in.
    pub fn download(&self, stream: &Stream) -> Result<Vec<T>> {
        Ok(self.lines.to_vec(stream)?)
    }
}
