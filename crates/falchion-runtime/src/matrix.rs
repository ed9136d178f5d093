//! An owned matrix in device memory.

use bytemuck::Pod;

use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::matrix_view::{MatrixView, MatrixViewMut};
use crate::slice::host_zeros;
use crate::stream::Stream;

/// TMA wants every row to start at a multiple of this.
const ROW_ALIGNMENT: usize = 16;

/// A row-major matrix in device memory. Its rows are padded to a multiple of 16 bytes, so that the
/// fastest kernels take it whatever its size.
///
/// For a column-major matrix, store the transpose and pass `matrix.view().t()`.
///
/// ```
/// use falchion_runtime::{Device, DeviceMatrix};
///
/// let stream = Device::emulator().new_stream()?;
/// let matrix = DeviceMatrix::from_slice(&stream, 2, 3, &[1u16, 2, 3, 4, 5, 6])?;
/// assert_eq!(matrix.view().row_stride(), 8);
/// assert_eq!(matrix.to_vec(&stream)?, [1, 2, 3, 4, 5, 6]);
/// # Ok::<(), falchion_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceMatrix<T> {
    buffer: Buffer<T>,
    rows: usize,
    columns: usize,
    pitch: usize,
}

impl<T: Pod> DeviceMatrix<T> {
    /// Allocates a matrix whose bytes are zero.
    pub fn zeros(stream: &Stream, rows: usize, columns: usize) -> Result<Self> {
        let unit = ROW_ALIGNMENT / ROW_ALIGNMENT.min(1 << size_of::<T>().trailing_zeros().min(8));
        let pitch = columns.checked_next_multiple_of(unit).unwrap_or(usize::MAX);
        let buffer = Buffer::zeros(stream, rows.saturating_mul(pitch))?;
        Ok(Self { buffer, rows, columns, pitch })
    }

    /// Allocates a copy of `data`, which holds the elements row after row.
    ///
    /// Rows that need padding get it on the host, which takes a second copy there for the while.
    pub fn from_slice(stream: &Stream, rows: usize, columns: usize, data: &[T]) -> Result<Self> {
        if rows.checked_mul(columns) != Some(data.len()) {
            let message = format!("{} elements do not make a {rows}×{columns} matrix", data.len());
            return Err(Error::InvalidView(message));
        }
        let mut matrix = Self::zeros(stream, rows, columns)?;
        if matrix.pitch == columns {
            matrix.buffer.as_mut_slice().copy_from(stream, data)?;
        } else {
            let mut padded = host_zeros(matrix.buffer.len())?;
            for (row, source) in padded.chunks_mut(matrix.pitch).zip(data.chunks(columns)) {
                row[..columns].copy_from_slice(source);
            }
            matrix.buffer.as_mut_slice().copy_from(stream, &padded)?;
        }
        Ok(matrix)
    }

    /// Waits for the work that writes the matrix, and returns its elements row after row.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.view().to_vec(stream)
    }

    /// Borrows the matrix for reading.
    pub fn view(&self) -> MatrixView<'_, T> {
        MatrixView::unchecked(self.buffer.as_slice(), [self.rows, self.columns], [self.pitch, 1])
    }

    /// Borrows the matrix for writing.
    pub fn view_mut(&mut self) -> MatrixViewMut<'_, T> {
        MatrixViewMut(self.view())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }
}
