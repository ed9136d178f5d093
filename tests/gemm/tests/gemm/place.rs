//! Where a matrix lies in its buffer, and what surrounds it.

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::Stored;
use falchion::runtime::Slice;
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};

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

#[derive(Clone, Copy)]
pub struct Place {
    extent: [usize; 2],
    order: Matrix,
    start: usize,
    ld: usize,
    batches: usize,
    /// From batch to batch, which is 0 if there is one.
    pub stride: usize,
}

/// An element whose bytes are all `byte`. 0xff is NaN in every float type.
pub fn repeated<T: Stored>(byte: u8) -> T {
    bytemuck::pod_read_unaligned(&[byte; 16][..size_of::<T>()])
}

impl Place {
    pub fn new(extent: [usize; 2], order: Matrix, fit: Fit, batches: usize) -> Self {
        let line = extent[usize::from(order == RowMajor)];
        let (start, ld) = match fit {
            Fit::Packed => (MARGIN, line),
            Fit::Padded => (MARGIN, line.next_multiple_of(16) + 16),
            Fit::Misaligned => (MARGIN + 1, (line + 1) | 1),
        };
        let size = extent[usize::from(order == ColumnMajor)] * ld;
        let gap = [0, 32, 3][fit as usize];
        Self {
            extent,
            order,
            start,
            ld,
            batches,
            stride: if batches == 1 { 0 } else { size + gap },
        }
    }

    /// Batch after batch, and row after row.
    pub fn offsets(self) -> impl Iterator<Item = usize> {
        let [down, across] = if self.order == RowMajor { [self.ld, 1] } else { [1, self.ld] };
        let row = move |row| {
            (0..self.extent[1]).map(move |column| self.start + row * down + column * across)
        };
        let batch =
            move |batch| (0..self.extent[0]).flat_map(row).map(move |at| at + batch * self.stride);
        (0..self.batches).flat_map(batch)
    }

    /// The one batch of this index.
    pub fn batch(self, index: usize) -> Self {
        Self { start: self.start + index * self.stride, batches: 1, stride: 0, ..self }
    }

    /// A row of a row-major matrix.
    pub fn row<T: Stored>(self, buffer: &Buffer<T>, index: usize) -> Slice<'_, T> {
        let start = self.start + index * self.ld;
        buffer.as_slice().range(start..start + self.extent[1]).unwrap()
    }

    pub fn len(self) -> usize {
        self.batches * self.extent[0] * self.extent[1]
    }

    /// The same batches, `count` of them, through an array of pointers that `arrays` keeps.
    pub fn pointers<T: Stored>(
        self,
        buffer: &Buffer<T>,
        count: usize,
        stream: &Stream,
        arrays: &mut Vec<Buffer<u64>>,
    ) -> RawMatrix {
        let address =
            |batch| self.view(buffer).address() + (batch * self.stride * size_of::<T>()) as u64;
        let pointers = Vec::from_iter((0..count).map(address));
        arrays.push(Buffer::from_slice(stream, &pointers).unwrap());
        let array = arrays[arrays.len() - 1].as_slice().device_ptr(stream).unwrap();
        RawMatrix::new(T::ELEMENT, array.cast(), self.extent, self.order, self.ld)
            .pointer_array(pointers.iter().all(|pointer| pointer.is_multiple_of(16)))
    }

    pub fn upload<T: Stored>(self, stream: &Stream, values: &[T], around: u8) -> Buffer<T> {
        let lines = self.extent[usize::from(self.order == ColumnMajor)];
        let mut memory = vec![
            repeated(around);
            self.start + self.batches * self.stride + lines * self.ld + MARGIN
        ];
        self.offsets().zip(values).for_each(|(offset, &value)| memory[offset] = value);
        Buffer::from_slice(stream, &memory).unwrap()
    }

    pub fn view<T: Stored>(self, buffer: &Buffer<T>) -> MatrixView<'_, T> {
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        let slice = buffer.as_slice().range(self.start..buffer.len()).unwrap();
        view(slice, self.extent[0], self.extent[1], self.ld).unwrap()
    }

    pub fn view_mut<T: Stored>(self, buffer: &mut Buffer<T>) -> MatrixViewMut<'_, T> {
        let view = if self.order == RowMajor {
            MatrixViewMut::row_major
        } else {
            MatrixViewMut::column_major
        };
        let range = self.start..buffer.len();
        view(buffer.as_mut_slice().range(range).unwrap(), self.extent[0], self.extent[1], self.ld)
            .unwrap()
    }
}
