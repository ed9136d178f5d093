//! Where a matrix lies in its buffer, and what surrounds it.

use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::Stored;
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
}

/// An element whose bytes are all `byte`. 0xff is NaN in every float type.
pub fn repeated<T: Stored>(byte: u8) -> T {
    bytemuck::pod_read_unaligned(&[byte; 16][..size_of::<T>()])
}

impl Place {
    pub fn new(extent: [usize; 2], order: Matrix, fit: Fit) -> Self {
        let line = extent[usize::from(order == RowMajor)];
        let (start, ld) = match fit {
            Fit::Packed => (MARGIN, line),
            Fit::Padded => (MARGIN, line.next_multiple_of(16) + 16),
            Fit::Misaligned => (MARGIN + 1, (line + 1) | 1),
        };
        Self { extent, order, start, ld }
    }

    /// Row after row.
    pub fn offsets(self) -> impl Iterator<Item = usize> {
        let [down, across] = if self.order == RowMajor { [self.ld, 1] } else { [1, self.ld] };
        let row = move |row| {
            (0..self.extent[1]).map(move |column| self.start + row * down + column * across)
        };
        (0..self.extent[0]).flat_map(row)
    }

    pub fn upload<T: Stored>(self, stream: &Stream, values: &[T], around: u8) -> Buffer<T> {
        let lines = self.extent[usize::from(self.order == ColumnMajor)];
        let mut memory = vec![repeated(around); self.start + lines * self.ld + MARGIN];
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
