//! Swizzled layouts of tensor-core operands in shared memory, for Turing and later.

use falchion_core::MatrixCoord;

use super::define::named_layouts;
use crate::formula::{Multiplicand, SwappedChunks};
use crate::{Matrix, PitchLinearCoord};

named_layouts! {
    strides: 1;

    /// Rows cut into segments of `CROSSWISE` elements, swizzled in 128-bit vectors.
    ///
    /// Both parameters are powers of two, and a segment holds from one to eight vectors. As many
    /// consecutive rows as fit share a 128-byte line. Writing a line, and reading one vector from
    /// each of 8 rows as `ldmatrix` does, are both free of bank conflicts.
    ///
    /// It is valid when the strided extent fills whole lines and `ld` is at least the contiguous
    /// extent rounded up to whole segments.
    ///
    /// ```
    /// use falchion_layout::{PitchLinearCoord, TensorOpMultiplicand};
    ///
    /// const TILE: TensorOpMultiplicand<16, 64> = TensorOpMultiplicand::new(64);
    /// assert_eq!(TILE.offset(PitchLinearCoord::new(0, 3)), 3 * 64 + 3 * 8);
    /// ```
    ///
    /// Bad parameters stop compilation with the rule:
    ///
    /// ```compile_fail,E0080
    /// let too_wide = falchion_layout::TensorOpMultiplicand::<16, 128>::new(128);
    /// ```
    TensorOpMultiplicand<ELEMENT_BITS, CROSSWISE>(PitchLinearCoord in pitch_linear)
        = Multiplicand::crosswise(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicand`], under the name used when K is contiguous.
    TensorOpMultiplicandCrosswise<ELEMENT_BITS, CROSSWISE>(PitchLinearCoord in pitch_linear)
        = Multiplicand::crosswise(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicand`], under the name used when M or N is contiguous.
    ///
    /// With 32-bit elements it is another map, `s·ld + (c ^ 8·(s % 4))`, which ignores
    /// `CROSSWISE` and has segments of 32 elements. Its conflict-free read is a patch of single
    /// elements, 8 wide and 4 high.
    TensorOpMultiplicandCongruous<ELEMENT_BITS, CROSSWISE>(PitchLinearCoord in pitch_linear)
        = Multiplicand::congruous(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicandCrosswise`] with the row as the contiguous coordinate.
    ColumnMajorTensorOpMultiplicandCrosswise<ELEMENT_BITS, CROSSWISE>(MatrixCoord in column_major)
        = Multiplicand::crosswise(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicandCrosswise`] with the column as the contiguous coordinate.
    RowMajorTensorOpMultiplicandCrosswise<ELEMENT_BITS, CROSSWISE>(MatrixCoord in row_major)
        = Multiplicand::crosswise(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicandCongruous`] with the row as the contiguous coordinate.
    ColumnMajorTensorOpMultiplicandCongruous<ELEMENT_BITS, CROSSWISE>(MatrixCoord in column_major)
        = Multiplicand::congruous(ELEMENT_BITS, CROSSWISE);

    /// [`TensorOpMultiplicandCongruous`] with the column as the contiguous coordinate.
    RowMajorTensorOpMultiplicandCongruous<ELEMENT_BITS, CROSSWISE>(MatrixCoord in row_major)
        = Multiplicand::congruous(ELEMENT_BITS, CROSSWISE);

    /// Rows of `INTERLEAVE` (16, 32, 64 or 128) elements laid end to end, with neighbouring chunks
    /// of 16 elements swapped in every second run of 128.
    ///
    /// `ld` changes no offset; packed, it is `INTERLEAVE` times the contiguous extent. The layout
    /// is valid when the contiguous extent is at most `INTERLEAVE`.
    TensorOpMultiplicandColumnMajorInterleaved<ELEMENT_BITS, INTERLEAVE>(PitchLinearCoord in pitch_linear)
        = SwappedChunks::new(ELEMENT_BITS, INTERLEAVE, Matrix::ColumnMajor);

    /// [`TensorOpMultiplicandColumnMajorInterleaved`], except that the packed `ld` is `INTERLEAVE`
    /// times the strided extent.
    TensorOpMultiplicandRowMajorInterleaved<ELEMENT_BITS, INTERLEAVE>(PitchLinearCoord in pitch_linear)
        = SwappedChunks::new(ELEMENT_BITS, INTERLEAVE, Matrix::RowMajor);
}
