//! Batches of a matrix of small integers, on host and device.

use bytemuck::Pod;
use falchion::numbers::{ConvertFrom, Real};
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};

pub struct Stack<T> {
    /// All of the memory, with the gaps between lines, as it should be.
    expected: Vec<f64>,
    buffer: Buffer<T>,
    extent: [usize; 2],
    start: usize,
    ld: usize,
    is_column_major: bool,
    /// The elements from one batch to the next.
    pub stride: usize,
}

impl<T: Real + Pod> Stack<T> {
    /// Its memory is random throughout. Unless it `is_aligned`, it starts and steps oddly.
    pub fn new(
        stream: &Stream,
        random: &mut fastrand::Rng,
        [batches, rows, columns]: [usize; 3],
        [is_aligned, is_column_major]: [bool; 2],
    ) -> Self {
        let (lines, line) = if is_column_major { (columns, rows) } else { (rows, columns) };
        let (start, ld) =
            if is_aligned { (16, line.next_multiple_of(16) + 16) } else { (1, line | 1) };
        let stride = lines * ld;
        let expected: Vec<f64> =
            (0..start + batches * stride + 16).map(|_| random.i8(-2..=2).into()).collect();
        let values: Vec<T> = expected.iter().map(|&value| T::convert_from(value)).collect();
        let buffer = Buffer::from_slice(stream, &values).unwrap();
        Self { expected, buffer, extent: [rows, columns], start, ld, is_column_major, stride }
    }

    pub fn at(&mut self, batch: usize, row: usize, column: usize) -> &mut f64 {
        let (line, place) = if self.is_column_major { (column, row) } else { (row, column) };
        &mut self.expected[self.start + batch * self.stride + line * self.ld + place]
    }

    /// The first batch.
    pub fn view(&self) -> MatrixView<'_, T> {
        let view =
            if self.is_column_major { MatrixView::column_major } else { MatrixView::row_major };
        let slice = self.buffer.as_slice().range(self.start..self.expected.len()).unwrap();
        view(slice, self.extent[0], self.extent[1], self.ld).unwrap()
    }

    pub fn view_mut(&mut self) -> MatrixViewMut<'_, T> {
        let view = match self.is_column_major {
            true => MatrixViewMut::column_major,
            false => MatrixViewMut::row_major,
        };
        let slice = self.buffer.as_mut_slice().range(self.start..self.expected.len()).unwrap();
        view(slice, self.extent[0], self.extent[1], self.ld).unwrap()
    }

    /// The place of the first number in its memory that is not as expected, and both values.
    pub fn mismatch(&self, stream: &Stream) -> Option<(usize, f64, f64)> {
        let found = self.buffer.to_vec(stream).unwrap().into_iter().map(f64::convert_from);
        let mut pairs = found.zip(&self.expected).enumerate();
        pairs.find_map(|(place, (found, &expected))| {
            (found != expected).then_some((place, found, expected))
        })
    }
}
