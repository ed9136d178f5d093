//! Unswizzled layouts with two axes. Each is valid when `ld` is at least its packed value.

use falchion_core::MatrixCoord;

use super::LayoutTranspose;
use super::define::named_layouts;
use crate::formula::Blocked;
use crate::{Matrix, PitchLinearCoord};

named_layouts! {
    strides: 1;

    /// `strided·ld + contiguous`.
    PitchLinear(PitchLinearCoord in pitch_linear) = Blocked::plain();

    /// `row·ld + column`.
    ///
    /// ```
    /// use falchion_layout::{MatrixCoord, RowMajor};
    ///
    /// let layout = RowMajor::packed(MatrixCoord::new(5, 7));
    /// assert_eq!(layout.offset(MatrixCoord::new(2, 3)), 17);
    /// assert_eq!(layout.inverse(17), MatrixCoord::new(2, 3));
    /// ```
    RowMajor(MatrixCoord in row_major) = Blocked::plain();

    /// `column·ld + row`.
    ColumnMajor(MatrixCoord in column_major) = Blocked::plain();

    /// Groups of `INTERLEAVE` rows, `ld` apart, each stored column by column.
    RowMajorInterleaved<INTERLEAVE>(MatrixCoord in row_major) = Blocked::interleaved(INTERLEAVE);

    /// Groups of `INTERLEAVE` columns, `ld` apart, each stored row by row.
    ColumnMajorInterleaved<INTERLEAVE>(MatrixCoord in column_major)
        = Blocked::interleaved(INTERLEAVE);

    /// Row-major blocks, each stored in one run, in row-major order. `ld` separates rows of blocks.
    RowMajorBlockLinear<BLOCK_ROWS, BLOCK_COLUMNS>(MatrixCoord in row_major)
        = Blocked::blocks(BLOCK_COLUMNS, BLOCK_ROWS);

    /// Column-major blocks, each stored in one run, in column-major order. `ld` separates columns
    /// of blocks.
    ColumnMajorBlockLinear<BLOCK_ROWS, BLOCK_COLUMNS>(MatrixCoord in column_major)
        = Blocked::blocks(BLOCK_ROWS, BLOCK_COLUMNS);
}

impl LayoutTranspose for RowMajor {
    type Transposed = ColumnMajor;
    const ORDER: Matrix = Matrix::RowMajor;

    #[inline(always)]
    fn transposed(self) -> ColumnMajor {
        ColumnMajor::new(self.ld())
    }
}

impl LayoutTranspose for ColumnMajor {
    type Transposed = RowMajor;
    const ORDER: Matrix = Matrix::ColumnMajor;

    #[inline(always)]
    fn transposed(self) -> RowMajor {
        RowMajor::new(self.ld())
    }
}
