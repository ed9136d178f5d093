//! Matrix layouts whose order is chosen at run time.

use core::num::NonZeroU32;

use falchion_core::MatrixCoord;

use super::LayoutFamily;
use super::axes::{Axes, column_major, row_major};
use super::define::implement_named_layout;
use super::dynamic::Formula;
use super::family::exactly;
use crate::attempt::attempt;
use crate::formula::Blocked;
use crate::validity::{Expected, require, require_capacity_fits};
use crate::{Matrix, PitchLinearCoord, ValidityError};

/// [`ColumnMajor`](super::ColumnMajor) or [`RowMajor`](super::RowMajor), chosen at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct ContiguousMatrix {
    ld: u64,
    order: Matrix,
}

impl ContiguousMatrix {
    /// The layout in `order` with the leading dimension `ld`.
    #[inline(always)]
    pub const fn new(ld: u64, order: Matrix) -> Self {
        Self { ld, order }
    }

    /// The layout in `order` without padding for `extent`.
    #[inline(always)]
    pub const fn packed(extent: MatrixCoord, order: Matrix) -> Self {
        Self::new(GeneralMatrix::packed(extent, order, NonZeroU32::MIN).ld, order)
    }

    /// `[ld]`.
    #[inline(always)]
    pub const fn stride(&self) -> [u64; 1] {
        [self.ld]
    }

    #[inline(always)]
    const fn formula(&self) -> Blocked {
        Blocked::with_interleave(NonZeroU32::MIN)
    }
}

/// [`ColumnMajorInterleaved`](super::ColumnMajorInterleaved) or
/// [`RowMajorInterleaved`](super::RowMajorInterleaved), with the order and the interleave chosen
/// at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct GeneralMatrix {
    ld: u64,
    order: Matrix,
    interleave: NonZeroU32,
}

impl GeneralMatrix {
    /// The layout in `order` whose groups of `interleave` columns, or rows, are `ld` apart.
    #[inline(always)]
    pub const fn new(ld: u64, order: Matrix, interleave: NonZeroU32) -> Self {
        Self { ld, order, interleave }
    }

    /// The layout in `order` without padding for `extent`.
    #[inline(always)]
    pub const fn packed(extent: MatrixCoord, order: Matrix, interleave: NonZeroU32) -> Self {
        let extent = PitchLinearCoord::from_matrix(extent, order);
        let [ld] = Blocked::with_interleave(interleave).packed(extent);
        Self::new(ld, order, interleave)
    }

    /// `[ld, interleave]`.
    #[inline(always)]
    pub const fn stride(&self) -> [u64; 2] {
        [self.ld, self.interleave.get() as u64]
    }

    #[inline(always)]
    const fn formula(&self) -> Blocked {
        Blocked::with_interleave(self.interleave)
    }
}

macro_rules! shared_methods {
    ($($name:ident),+) => {$(
        impl $name {
            /// The leading dimension.
            #[inline(always)]
            pub const fn ld(&self) -> u64 {
                self.ld
            }

            /// The storage order.
            #[inline(always)]
            pub const fn order(&self) -> Matrix {
                self.order
            }

            /// Where `coord` is stored, counted in elements.
            #[inline(always)]
            pub const fn offset(&self, coord: MatrixCoord) -> u64 {
                self.formula().offset([self.ld], PitchLinearCoord::from_matrix(coord, self.order))
            }

            /// The coordinate stored at `offset`, if one is; otherwise some other coordinate.
            #[inline(always)]
            pub const fn inverse(&self, offset: u64) -> MatrixCoord {
                self.formula().inverse([self.ld], offset).to_matrix(self.order)
            }

            /// How many elements to allocate for `extent`.
            #[inline(always)]
            pub const fn capacity(&self, extent: MatrixCoord) -> u64 {
                self.formula().capacity([self.ld], PitchLinearCoord::from_matrix(extent, self.order))
            }

            /// Checks that `ld` is at least its packed value, and that the capacity fits.
            pub const fn validate(&self, extent: MatrixCoord) -> Result<(), ValidityError> {
                let base_extent = PitchLinearCoord::from_matrix(extent, self.order);
                attempt!(self.formula().check([self.ld], base_extent));
                require_capacity_fits(self.capacity(extent))
            }
        }
    )+};
}

shared_methods!(ContiguousMatrix, GeneralMatrix);

implement_named_layout! {
    ContiguousMatrix, MatrixCoord, 1, |extent| Self::packed(extent, Matrix::default())
}
implement_named_layout! {
    GeneralMatrix, MatrixCoord, 2, |extent| Self::packed(extent, Matrix::default(), NonZeroU32::MIN)
}

pub(super) const FAMILIES: &[LayoutFamily] = &[
    LayoutFamily {
        name: "ContiguousMatrix",
        parameters: &["ORDER"],
        axes: row_major::AXES.names,
        strides: 1,
        build: |parameters, _| Ok((Formula::Blocked(Blocked::plain()?), axes(parameters)?)),
    },
    LayoutFamily {
        name: "GeneralMatrix",
        parameters: &["ORDER"],
        axes: row_major::AXES.names,
        strides: 2,
        build: |parameters, [_, interleave, _]| {
            let rule = "the interleave must fit in 32 bits";
            require(interleave, Expected::AtMost(u32::MAX.into()), rule)?;
            Ok((Formula::Blocked(Blocked::interleaved(interleave as u32)?), axes(parameters)?))
        },
    },
];

/// The axes for an order given as a parameter; column-major if there is none.
fn axes(parameters: &[u32]) -> Result<Axes, ValidityError> {
    let [order] = if parameters.is_empty() { [0] } else { exactly(parameters)? };
    let rule = "the order must be 0 for column-major or 1 for row-major";
    require(order.into(), Expected::AtMost(1), rule)?;
    Ok(if order == Matrix::RowMajor as u32 { row_major::AXES } else { column_major::AXES })
}
