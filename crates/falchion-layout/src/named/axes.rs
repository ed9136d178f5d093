//! How a layout's own coordinates reach its formula.

use falchion_core::{MatrixCoord, Tensor4DCoord};

use crate::{Matrix, PitchLinearCoord};

/// The names of a layout's axes, and whether its formula takes the two of them exchanged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axes {
    pub names: &'static [&'static str],
    pub exchanged: bool,
}

macro_rules! axes {
    ($($module:ident: $own:ty => $base:ty, $names:expr, $exchanged:literal,
       |$coord:ident| $to_formula:expr, $from_formula:expr;)+) => {$(
        pub(super) mod $module {
            use super::*;

            pub const AXES: Axes = Axes { names: &$names, exchanged: $exchanged };

            #[inline(always)]
            pub const fn to_formula($coord: $own) -> $base {
                $to_formula
            }

            #[inline(always)]
            pub const fn from_formula($coord: $base) -> $own {
                $from_formula
            }
        }
    )+};
}

axes! {
    pitch_linear: PitchLinearCoord => PitchLinearCoord, ["contiguous", "strided"], false,
        |coord| coord, coord;
    nhwc: Tensor4DCoord => Tensor4DCoord, ["n", "h", "w", "c"], false,
        |coord| coord, coord;
    column_major: MatrixCoord => PitchLinearCoord, ["row", "column"], false,
        |coord| PitchLinearCoord::from_matrix(coord, Matrix::ColumnMajor),
        coord.to_matrix(Matrix::ColumnMajor);
    row_major: MatrixCoord => PitchLinearCoord, ["row", "column"], true,
        |coord| PitchLinearCoord::from_matrix(coord, Matrix::RowMajor),
        coord.to_matrix(Matrix::RowMajor);
}
