//! A thread's share of a tile, and where its elements lie in other matrices.

use bytemuck::Pod;
use falchion_core::typenum::Unsigned;
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_reduction::warp::Lanes;

use crate::mask::{MASK, Mask};
use crate::{OutputOp, Source, Target};

/// Some elements of A·B that one thread finishes together. They may lie past the edge, and then their
/// values are dropped.
pub trait Share<T: Element> {
    /// The number of elements.
    type Len: Length;

    /// The lanes whose shares lie in the same rows, element for element. If this or
    /// [`COLUMN_LANES`](Self::COLUMN_LANES) has several, the whole warp finishes its shares together.
    const ROW_LANES: Lanes = Lanes::adjacent(1);
    /// The lanes whose shares lie in the same columns.
    const COLUMN_LANES: Lanes = Lanes::adjacent(1);

    /// The block of A·B that the warp's shares cover together, or a single element if they have no pattern.
    #[doc(hidden)]
    const FOOTPRINT: MatrixCoord = MatrixCoord::new(1, 1);

    /// The elements from each multiple of this number on are neighbours in a row, and start at a multiple of it there.
    const RUN: u32 = 1;

    /// Where the [footprint](Self::FOOTPRINT) starts.
    #[doc(hidden)]
    #[inline(always)]
    fn corner(&self) -> MatrixCoord {
        self.position(0)
    }

    /// Where element number `index` lies in A·B.
    fn position(&self, index: u32) -> MatrixCoord;

    /// Where A·B ends, or the group that the share is of.
    fn extent(&self) -> MatrixCoord;

    /// The batch or group.
    #[inline(always)]
    fn batch(&self) -> u32 {
        0
    }

    /// Reads the same elements of C, or zeros past the edge. C is not touched unless this is called.
    fn source(&self) -> Array<T, Self::Len>;

    /// Reads the elements' counterparts in another matrix, or zeros past its edge.
    #[inline(always)]
    fn read<U: Element + Pod>(&self, matrix: &Source<U>, at: Projection) -> Array<U, Self::Len> {
        Array::from_fn(
            #[inline(always)]
            |index| matrix.get_within(at.mask(), at.of(self.position(index as u32))),
        )
    }

    /// Writes the elements' counterparts in another matrix, but nothing past its edge.
    #[inline(always)]
    fn write<U: Element + Pod>(
        &self,
        matrix: &Target<U>,
        at: Projection,
        values: &Array<U, Self::Len>,
    ) {
        for index in 0..Self::Len::U32 {
            if at.keeps(index) {
                matrix.set_within(
                    at.mask(),
                    at.of(self.position(index)),
                    values.get(index as usize),
                );
            }
        }
    }
}

/// From a position in A·B to its counterpart in another matrix. As a constant it costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Projection {
    pub(crate) has_rows: bool,
    pub(crate) has_columns: bool,
    is_paired: bool,
    is_masked: bool,
}

impl Projection {
    /// Into a matrix of the same extent.
    pub const PER_ELEMENT: Self =
        Self { has_rows: true, has_columns: true, is_paired: false, is_masked: false };
    /// Into a single column, which has an element for each row.
    pub const PER_ROW: Self = Self { has_columns: false, ..Self::PER_ELEMENT };
    /// Into a single row.
    pub const PER_COLUMN: Self = Self { has_rows: false, ..Self::PER_ELEMENT };
    /// Onto a single element.
    pub const PER_TENSOR: Self = Self { has_rows: false, ..Self::PER_ROW };

    /// If `is_paired`, each two neighbouring columns of A·B have one counterpart.
    #[inline(always)]
    #[must_use]
    pub const fn paired(self, is_paired: bool) -> Self {
        Self { is_paired, ..self }
    }

    /// Into the C and D of the operation `Op`.
    #[doc(hidden)]
    pub const fn output<Op: OutputOp>() -> Self {
        Self { is_paired: Op::IS_PAIRED, is_masked: Op::TAKES_MASK, ..Self::PER_ELEMENT }
    }

    /// The counterparts that may be read and written.
    #[inline(always)]
    pub(crate) fn mask(self) -> Mask {
        if self.is_masked { MASK.get() } else { Mask::ALL }
    }

    /// The counterpart of `position`.
    #[inline(always)]
    pub const fn of(self, position: MatrixCoord) -> MatrixCoord {
        let column = position.column >> self.is_paired as u32;
        MatrixCoord::new(position.row * self.has_rows as u32, column * self.has_columns as u32)
    }

    /// The extent that holds the counterparts of an A·B of this one.
    #[inline(always)]
    pub const fn extent(self, product: MatrixCoord) -> MatrixCoord {
        let MatrixCoord { row, column } = self.of(product);
        MatrixCoord::new(row + !self.has_rows as u32, column + !self.has_columns as u32)
    }

    /// The first row or column of A·B whose counterpart is this `entry` of a vector.
    #[inline(always)]
    pub(crate) const fn first_of(self, entry: u32) -> u32 {
        entry << (self.is_paired && self.has_columns) as u32
    }

    /// Whether a share's element number `index` counts. The first of a pair stands for both.
    #[inline(always)]
    pub(crate) const fn keeps(self, index: u32) -> bool {
        !self.is_paired || index.is_multiple_of(2)
    }

    /// Whether neighbours in a row stay neighbours.
    #[inline(always)]
    pub(crate) const fn keeps_runs(self) -> bool {
        self.has_columns && !self.is_paired
    }
}
