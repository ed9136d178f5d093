//! A matrix somewhere in a buffer, and its reduction on a device.

use falchion_core::ConvertFrom;
use falchion_reduce_matrix::{Reducible, Reduction, reduce_columns, reduce_rows};
use falchion_runtime::{Buffer, Device, MatrixView};

pub const REDUCTIONS: [Reduction; 3] = [Reduction::Sum, Reduction::Max, Reduction::Min];

/// Surrounds the lines and the results. No test has it as an element.
const GUARD: f64 = 127.0;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub reduction: Reduction,
    pub rows: usize,
    pub columns: usize,
    pub is_row_major: bool,
    /// The elements before the matrix, and between its lines.
    pub offset: usize,
    pub gap: usize,
    /// Whether to ask for the columns of the transpose.
    pub is_transposed: bool,
}

impl Case {
    pub fn packed(reduction: Reduction, [rows, columns]: [usize; 2], is_row_major: bool) -> Self {
        Self { reduction, rows, columns, is_row_major, offset: 0, gap: 0, is_transposed: false }
    }

    /// The result of each row. The buffer ends with the matrix, so reading past it is a fault.
    pub fn run<T: Reducible>(&self, device: &Device, at: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let Self { reduction, rows, columns, is_row_major, offset, gap, is_transposed } = *self;
        let [count, length] = if is_row_major { [rows, columns] } else { [columns, rows] };
        let (stream, ld) = (device.new_stream().unwrap(), length + gap);
        let mut stored = vec![T::convert_from(GUARD); offset + (count * ld).saturating_sub(gap)];
        for (line, place) in (0..count).flat_map(|line| (0..length).map(move |at| (line, at))) {
            let value = if is_row_major { at(line, place) } else { at(place, line) };
            stored[offset + line * ld + place] = T::convert_from(value);
        }
        let stored = Buffer::from_slice(&stream, &stored).unwrap();
        let slice = stored.as_slice().range(offset..stored.len()).unwrap();
        let view = if is_row_major { MatrixView::row_major } else { MatrixView::column_major };
        let matrix = view(slice, rows, columns, ld).unwrap();

        let guards = vec![T::Output::convert_from(GUARD); rows + 2];
        let mut guarded = Buffer::from_slice(&stream, &guards).unwrap();
        let output = guarded.as_mut_slice().range(1..rows + 1).unwrap();
        match is_transposed {
            true => reduce_columns(reduction, matrix.t(), output, &stream).unwrap(),
            false => reduce_rows(reduction, matrix, output, &stream).unwrap(),
        }
        let results: Vec<f64> =
            guarded.to_vec(&stream).unwrap().into_iter().map(f64::convert_from).collect();
        assert_eq!([results[0], results[rows + 1]], [GUARD; 2], "{self:?}");
        results[1..=rows].to_vec()
    }
}
