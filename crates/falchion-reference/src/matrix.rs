//! Matrices in device memory whose element type is a run-time value.

use falchion_arch::global;

use crate::format::Format;
use crate::rule::Rule;

/// Where a matrix lies, and how its elements are written. The strides count elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Matrix {
    pub start: *const u8,
    pub rows: u64,
    pub columns: u64,
    pub row_stride: u64,
    pub column_stride: u64,
    pub format: Format,
}

impl Matrix {
    #[inline(always)]
    pub fn contains(&self, row: u64, column: u64) -> bool {
        row < self.rows && column < self.columns
    }

    #[inline(always)]
    pub fn byte_offset(&self, row: u64, column: u64) -> usize {
        ((row * self.row_stride + column * self.column_stride) * self.format.bytes()) as usize
    }

    /// The element, read from a kernel, or 0 outside the matrix.
    ///
    /// # Safety
    /// The matrix must be valid global memory.
    #[inline(always)]
    pub unsafe fn load(&self, row: u64, column: u64) -> f64 {
        if !self.contains(row, column) {
            return 0.0;
        }
        // SAFETY: the element is inside the matrix, and is read at its own size.
        let bits = unsafe {
            let element = self.start.add(self.byte_offset(row, column));
            match self.format.bytes() {
                2 => global::load(element.cast::<u16>()).into(),
                _ => global::load(element.cast::<u32>()),
            }
        };
        self.format.decode(bits)
    }
}

/// The inputs of α·A·B + β·C. One that must stay unread is empty: A and B have a depth of 0, and C
/// has no rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Problem {
    pub a: Matrix,
    /// So that A and B both have a row for each line of the result, and a column for each term.
    pub b_transposed: Matrix,
    pub c: Matrix,
    pub rule: Rule,
}
