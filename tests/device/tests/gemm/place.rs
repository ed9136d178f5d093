//! Where a matrix lies in its buffer, and what surrounds it.

use std::ops::Range;

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Stored};
use falchion::runtime::Slice;
use falchion::{Buffer, MatrixView, Stream};
use falchion_reference::AnyMatrix;

/// Elements before and after each matrix.
const MARGIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// No gaps between lines.
    Packed,
    /// Lines start at multiples of 16 bytes, with at least as many between them.
    Padded,
    /// One element past an aligned address, with an odd leading dimension.
    Misaligned,
}

/// A matrix in a buffer of bytes. All numbers count stored units.
#[derive(Clone, Copy)]
pub struct Place {
    pub element: ElementType,
    extent: [usize; 2],
    order: Matrix,
    start: usize,
    ld: usize,
    batches: usize,
    /// The distance from batch to batch, which is 0 if there is one.
    pub stride: usize,
}

/// An element whose bytes are all `byte`. 0xff is NaN in every float type.
pub fn repeated<T: Stored>(byte: u8) -> T {
    bytemuck::pod_read_unaligned(&[byte; 16][..size_of::<T>()])
}

impl Place {
    pub fn new(
        element: ElementType,
        extent: [usize; 2],
        order: Matrix,
        fit: Fit,
        batches: usize,
    ) -> Self {
        let line = extent[usize::from(order == RowMajor)];
        let (start, ld) = match fit {
            Fit::Packed => (MARGIN, line),
            Fit::Padded => (MARGIN, line.next_multiple_of(16) + 16),
            Fit::Misaligned => (MARGIN + 1, (line + 1) | 1),
        };
        let size = extent[usize::from(order == ColumnMajor)] * ld;
        let gap = [0, 32, 3][fit as usize];
        Self {
            element,
            extent,
            order,
            start,
            ld,
            batches,
            stride: if batches == 1 { 0 } else { size + gap },
        }
    }

    /// The bytes of each stored unit, batch after batch and row after row.
    pub fn units(self) -> impl Iterator<Item = Range<usize>> {
        let size = self.element.unit_bytes();
        let [down, across] = if self.order == RowMajor { [self.ld, 1] } else { [1, self.ld] };
        let row = move |row| {
            (0..self.extent[1]).map(move |column| self.start + row * down + column * across)
        };
        let batch =
            move |batch| (0..self.extent[0]).flat_map(row).map(move |at| at + batch * self.stride);
        (0..self.batches).flat_map(batch).map(move |at| at * size..(at + 1) * size)
    }

    /// The one batch of this index.
    pub fn batch(self, index: usize) -> Self {
        Self { start: self.start + index * self.stride, batches: 1, stride: 0, ..self }
    }

    /// One row of a row-major matrix.
    pub fn row(self, index: usize) -> Self {
        Self { start: self.start + index * self.ld, extent: [1, self.extent[1]], ..self }
    }

    pub fn len(self) -> usize {
        self.batches * self.extent[0] * self.extent[1]
    }

    /// A buffer that holds the bytes of `values` in their places, and `around` everywhere else.
    pub fn upload(self, stream: &Stream, values: &[u8], around: u8) -> Buffer<u8> {
        let (lines, size) =
            (self.extent[usize::from(self.order == ColumnMajor)], self.element.unit_bytes());
        let units = self.start + self.batches * self.stride + lines * self.ld + MARGIN;
        let mut memory = vec![around; units * size];
        assert!(values.len() >= self.len() * size, "there are too few values");
        for (unit, value) in self.units().zip(values.chunks(size)) {
            memory[unit].copy_from_slice(value);
        }
        Buffer::from_slice(stream, &memory).unwrap()
    }

    /// The first batch, for a kernel.
    pub fn raw(self, buffer: &Buffer<u8>) -> RawMatrix {
        self.raw_at(self.bytes(buffer).address())
    }

    /// `count` batches, for a kernel, through an array of pointers that `arrays` keeps.
    pub fn pointers(
        self,
        buffer: &Buffer<u8>,
        count: usize,
        stream: &Stream,
        arrays: &mut Vec<Buffer<u64>>,
    ) -> RawMatrix {
        let pointers =
            Vec::from_iter((0..count).map(|batch| self.batch(batch).bytes(buffer).address()));
        let array = arrays.push_mut(Buffer::from_slice(stream, &pointers).unwrap());
        self.raw_at(array.as_slice().address())
            .pointer_array(pointers.iter().all(|pointer| pointer.is_multiple_of(16)))
    }

    /// The first batch, for the reference.
    pub fn view(self, buffer: &Buffer<u8>) -> AnyMatrix<'_> {
        let ([rows, columns], bytes) = (self.extent, self.bytes(buffer));
        match self.order {
            RowMajor => AnyMatrix::row_major(self.element, bytes, rows, columns, self.ld).unwrap(),
            ColumnMajor => {
                AnyMatrix::row_major(self.element, bytes, columns, rows, self.ld).unwrap().t()
            }
        }
    }

    /// The stored units from the first to the end of the buffer, which only one stream may use.
    fn slice<T: Stored>(self, buffer: &Buffer<u8>) -> Slice<'_, T> {
        assert_eq!(T::ELEMENT, self.element);
        let bytes = self.bytes(buffer);
        // SAFETY: these are aligned elements of the borrowed buffer. Its one stream orders all uses.
        unsafe { Slice::from_raw(bytes.address() as *const T, bytes.len() / size_of::<T>()) }
    }

    /// The first batch, in its own type.
    pub fn typed_view<T: Stored>(self, buffer: &Buffer<u8>) -> MatrixView<'_, T> {
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        view(self.slice(buffer), self.extent[0], self.extent[1], self.ld).unwrap()
    }

    /// The first row of a row-major matrix, in its own type.
    pub fn typed_row<T: Stored>(self, buffer: &Buffer<u8>) -> Slice<'_, T> {
        self.slice(buffer).range(0..self.extent[1]).unwrap()
    }

    fn bytes(self, buffer: &Buffer<u8>) -> Slice<'_, u8> {
        buffer.as_slice().range(self.start * self.element.unit_bytes()..buffer.len()).unwrap()
    }

    fn raw_at(self, address: u64) -> RawMatrix {
        RawMatrix::new(self.element, address as _, self.extent, self.order, self.ld)
    }
}
