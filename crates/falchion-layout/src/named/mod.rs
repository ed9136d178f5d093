//! CUTLASS's layouts under their own names.

mod axes;
mod define;
mod dynamic;
mod family;
mod matrix;
mod run_time_order;
mod tensor_4d;
mod tensor_op;
mod vector;
mod volta;

pub use dynamic::DynamicLayout;
pub use family::LayoutFamily;
pub use matrix::*;
pub use run_time_order::{ContiguousMatrix, GeneralMatrix};
pub use tensor_4d::*;
pub use tensor_op::*;
pub use vector::PackedVectorLayout;
pub use volta::*;

use core::fmt::Debug;

use crate::{Coordinate, ValidityError};

/// What every named layout offers, for generic code. The trait is sealed.
///
/// Each layout also has these as `const fn`s of its own. None of them panics.
pub trait NamedLayout: define::Sealed + Copy + Debug + Eq {
    /// The type of its coordinates and extents.
    type Coord: Coordinate;
    /// An array of the layout's strides.
    type Stride: AsRef<[u64]> + Copy + Debug + Eq;

    /// The layout without padding for `extent`. One whose order is chosen at run time is
    /// column-major, and not interleaved.
    fn packed(extent: Self::Coord) -> Self;

    /// The strides.
    fn stride(&self) -> Self::Stride;

    /// Where `coord` is stored, counted in elements.
    fn offset(&self, coord: Self::Coord) -> u64;

    /// The coordinate stored at `offset`. It is meaningful only for an offset that some coordinate
    /// of a valid extent produces.
    fn inverse(&self, offset: u64) -> Self::Coord;

    /// How many elements to allocate for `extent`. It saturates at 64 bits.
    fn capacity(&self, extent: Self::Coord) -> u64;

    /// Checks the rules that make the offsets inside `extent` distinct and below the capacity.
    fn validate(&self, extent: Self::Coord) -> Result<(), ValidityError>;
}

/// The map between [`RowMajor`] and [`ColumnMajor`]. The trait is sealed.
///
/// ```
/// use falchion_layout::{LayoutTranspose, MatrixCoord, RowMajor};
///
/// let layout = RowMajor::new(10);
/// assert_eq!(
///     layout.transposed().offset(MatrixCoord::new(7, 2)),
///     layout.offset(MatrixCoord::new(2, 7))
/// );
/// ```
pub trait LayoutTranspose: NamedLayout<Coord = crate::MatrixCoord> {
    /// The opposite order.
    type Transposed: LayoutTranspose<Transposed = Self>;
    /// This order as a run-time value.
    const ORDER: crate::Matrix;

    /// The layout with the same stride whose offset at (c, r) is this one's at (r, c).
    fn transposed(self) -> Self::Transposed;
}
