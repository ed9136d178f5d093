//! A matrix or a batch of them on the device.

use anyhow::Result;
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};

use super::number::Number;
use super::shape::Shape;

/// The fastest kernels need every line to start at a multiple of this many bytes.
const ALIGNMENT: usize = 16;

/// Matrices that lie one below the other in a tall one, so that all have aligned lines.
///
/// The host's copy has the same padding, so that no third one is needed on the way in or out.
pub struct Stack<T> {
    lines: Buffer<T>,
    /// The matrices as they lie: row-major.
    stored: Shape,
    /// Whether they stand for their transposes.
    is_transposed: bool,
}

impl<T: Number> Stack<T> {
    /// The elements from one line to the next, if each has `length`.
    pub fn pitch(length: usize) -> usize {
        length.next_multiple_of(ALIGNMENT / size_of::<T>())
    }

    pub fn zeros(stream: &Stream, stored: Shape) -> Result<Self> {
        let lines = Buffer::zeros(stream, stored.lines() * Self::pitch(stored.extent[1]))?;
        Ok(Self { lines, stored, is_transposed: false })
    }

    /// A copy of `lines`, which are a [pitch](Self::pitch) apart.
    pub fn upload(
        stream: &Stream,
        stored: Shape,
        is_transposed: bool,
        lines: &[T],
    ) -> Result<Self> {
        Ok(Self { lines: Buffer::from_slice(stream, lines)?, stored, is_transposed })
    }

    /// The first matrix.
    pub fn first(&self) -> Result<MatrixView<'_, T>> {
        let ([rows, columns], lines) = (self.stored.extent, self.lines.as_slice());
        let view = MatrixView::row_major(lines, rows, columns, Self::pitch(columns))?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    /// The first matrix, for writing.
    pub fn first_mut(&mut self) -> Result<MatrixViewMut<'_, T>> {
        let ([rows, columns], lines) = (self.stored.extent, self.lines.as_mut_slice());
        let view = MatrixViewMut::row_major(lines, rows, columns, Self::pitch(columns))?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    /// The elements from one matrix to the next. It is 0 for a single one, which all batches share.
    pub fn stride(&self) -> usize {
        match self.stored.matrices() {
            1 => 0,
            _ => self.stored.extent[0] * Self::pitch(self.stored.extent[1]),
        }
    }

    /// A copy on the host, which gives each element by its index in the order that they lie in.
    pub fn download(&self, stream: &Stream) -> Result<impl Fn(usize) -> T + use<T>> {
        let (lines, columns) = (self.lines.to_vec(stream)?, self.stored.extent[1]);
        let pitch = Self::pitch(columns);
        Ok(move |index| lines[index / columns * pitch + index % columns])
    }
}
