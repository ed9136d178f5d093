//! Swizzled layouts of tensor-core operands in shared memory, for Volta.

use falchion_core::MatrixCoord;

use super::define::named_layouts;
use crate::PitchLinearCoord;
use crate::formula::{VoltaCongruous, VoltaCrosswise};

named_layouts! {
    strides: 1;

    /// Operand A with M contiguous: each block of eight 128-bit vectors by four rows is rearranged
    /// so that vectors `2j` and `2j + 1` of the four rows fill line `j`.
    ///
    /// It is valid when 4 divides the strided extent and `ld` is at least the contiguous extent
    /// rounded up to eight vectors.
    VoltaTensorOpMultiplicandCongruous<ELEMENT_BITS>(PitchLinearCoord in pitch_linear)
        = VoltaCongruous::operand_a(ELEMENT_BITS);

    /// Operand B with N contiguous: like [`VoltaTensorOpMultiplicandCongruous`], but vectors `j`
    /// and `j + 4` share a line.
    VoltaTensorOpMultiplicandBCongruous<ELEMENT_BITS>(PitchLinearCoord in pitch_linear)
        = VoltaCongruous::operand_b(ELEMENT_BITS);

    /// An operand with K contiguous, stored transposed in 64-bit vectors so that one vector from
    /// each of 16 rows fills a line. `K_BLOCK` changes no offset.
    ///
    /// `ld` counts vectors along the *strided* axis. The layout is valid when the contiguous
    /// extent is whole vectors and `ld` is at least the strided extent rounded up to 16.
    VoltaTensorOpMultiplicandCrosswise<ELEMENT_BITS, K_BLOCK>(PitchLinearCoord in pitch_linear)
        = VoltaCrosswise::new(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandCongruous`] with the row as the contiguous coordinate.
    ColumnMajorVoltaTensorOpMultiplicandCongruous<ELEMENT_BITS>(MatrixCoord in column_major)
        = VoltaCongruous::operand_a(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandCongruous`] with the column as the contiguous coordinate.
    RowMajorVoltaTensorOpMultiplicandCongruous<ELEMENT_BITS>(MatrixCoord in row_major)
        = VoltaCongruous::operand_a(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandBCongruous`] with the row as the contiguous coordinate.
    ColumnMajorVoltaTensorOpMultiplicandBCongruous<ELEMENT_BITS>(MatrixCoord in column_major)
        = VoltaCongruous::operand_b(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandBCongruous`] with the column as the contiguous coordinate.
    RowMajorVoltaTensorOpMultiplicandBCongruous<ELEMENT_BITS>(MatrixCoord in row_major)
        = VoltaCongruous::operand_b(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandCrosswise`] with the row as the contiguous coordinate.
    ColumnMajorVoltaTensorOpMultiplicandCrosswise<ELEMENT_BITS, K_BLOCK>(MatrixCoord in column_major)
        = VoltaCrosswise::new(ELEMENT_BITS);

    /// [`VoltaTensorOpMultiplicandCrosswise`] with the column as the contiguous coordinate.
    RowMajorVoltaTensorOpMultiplicandCrosswise<ELEMENT_BITS, K_BLOCK>(MatrixCoord in row_major)
        = VoltaCrosswise::new(ELEMENT_BITS);
}
