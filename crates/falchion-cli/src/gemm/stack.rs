//! A matrix or a batch of them on the device.

use anyhow::Result;
use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::{Buffer, Stream};
use falchion_core::{ElementType, c64};
use falchion_reference::AnyMatrix;

use super::shape::Shape;

/// The fastest kernels need every line to start at a multiple of this many bytes.
pub const ALIGNMENT: usize = 16;

/// Matrices that lie one below the other in a tall one, so that all have aligned lines.
///
/// The host's copy has the same padding, so that no third one is needed on the way in or out.
pub struct Stack {
    element: ElementType,
    lines: Buffer<u8>,
    /// The matrices as they lie: row-major.
    stored: Shape,
    /// Whether the stored matrices stand for their transposes.
    is_transposed: bool,
}

/// The elements from one line of a stack to the next, if each line has `length`.
pub fn pitch(element: ElementType, length: usize) -> usize {
    length.next_multiple_of(ALIGNMENT / element.unit_bytes())
}

/// The size of a stack of the `stored` matrices.
pub fn bytes(element: ElementType, stored: Shape) -> usize {
    stored.lines() * pitch(element, stored.extent[1]) * element.unit_bytes()
}

impl Stack {
    pub fn zeros(stream: &Stream, element: ElementType, stored: Shape) -> Result<Self> {
        let lines = Buffer::zeros(stream, bytes(element, stored))?;
        Ok(Self { element, lines, stored, is_transposed: false })
    }

    /// A copy of `lines`, which are a [`pitch`] apart.
    pub fn upload(
        stream: &Stream,
        element: ElementType,
        stored: Shape,
        is_transposed: bool,
        lines: &[u8],
    ) -> Result<Self> {
        assert_eq!(lines.len(), bytes(element, stored));
        Ok(Self { element, lines: Buffer::from_slice(stream, lines)?, stored, is_transposed })
    }

    /// The first matrix, for the reference.
    pub fn first(&self) -> Result<AnyMatrix<'_>> {
        let ([rows, columns], lines) = (self.stored.extent, self.lines.as_slice());
        let view = AnyMatrix::row_major(self.element, lines, rows, columns, self.pitch())?;
        Ok(if self.is_transposed { view.t() } else { view })
    }

    /// The first matrix, for a kernel on `stream` that reads the stack.
    pub fn raw(&self, stream: &Stream) -> Result<RawMatrix> {
        Ok(self.raw_at(self.lines.as_slice().device_ptr(stream)?))
    }

    /// The first matrix, for a kernel on `stream` that writes the stack.
    pub fn raw_mut(&mut self, stream: &Stream) -> Result<RawMatrix> {
        let start = self.lines.as_mut_slice().device_ptr_mut(stream)?;
        Ok(self.raw_at(start))
    }

    /// The elements from one matrix to the next. It is 0 for a single one, which all batches share.
    pub fn stride(&self) -> usize {
        match self.stored.matrices() {
            1 => 0,
            _ => self.stored.extent[0] * self.pitch(),
        }
    }

    /// A copy on the host, which gives each element by its index in the order that they lie in.
    pub fn download(&self, stream: &Stream) -> Result<impl Fn(usize) -> c64 + use<>> {
        let (lines, columns) = (self.lines.to_vec(stream)?, self.stored.extent[1]);
        let (element, size, pitch) = (self.element, self.element.unit_bytes(), self.pitch());
        Ok(move |index: usize| {
            element.decode(&lines[(index / columns * pitch + index % columns) * size..][..size])
        })
    }

    fn raw_at(&self, start: *const u8) -> RawMatrix {
        let extent = self.stored.transposed_if(self.is_transposed).extent;
        let order = if self.is_transposed { ColumnMajor } else { RowMajor };
        RawMatrix::new(self.element, start.cast(), extent, order, self.pitch())
    }

    fn pitch(&self) -> usize {
        pitch(self.element, self.stored.extent[1])
    }
}
