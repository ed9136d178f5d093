//! Leaving the other triangle of C and D alone.

use falchion_core::{Element, ElementType, MatrixCoord, Triangle};

use crate::OutputOp;

falchion_arch::constants! {
    /// The elements of C and D that an epilogue uses, if its operation [can be masked](OutputOp::TAKES_MASK).
    pub const MASK: Mask = [Mask::ALL, Mask::of(Triangle::Lower), Mask::of(Triangle::Upper)];
}

/// All of a matrix, or a triangle of it: the elements whose row less their column, times this number, is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(i32);

impl Mask {
    /// Every element.
    pub const ALL: Self = Self(0);

    /// The elements of a `triangle`.
    pub const fn of(triangle: Triangle) -> Self {
        Self(if matches!(triangle, Triangle::Lower) { 1 } else { -1 })
    }

    /// The running kernel's mask for the operation `Op`.
    #[inline(always)]
    pub fn loaded<Op: OutputOp>() -> Self {
        if const { Op::TAKES_MASK } { MASK.get() } else { Self::ALL }
    }

    /// Whether the mask has the element `at` this place.
    #[inline(always)]
    pub fn has(self, at: MatrixCoord) -> bool {
        at.row.wrapping_sub(at.column).cast_signed().wrapping_mul(self.0) >= 0
    }

    /// Whether it has all of the block of this `extent` at `corner`.
    #[inline(always)]
    pub fn has_all(self, corner: MatrixCoord, extent: MatrixCoord) -> bool {
        let [bottom_left, top_right] = far_corners(corner, extent);
        self.has(bottom_left) & self.has(top_right)
    }

    /// Whether it has any of that block.
    #[inline(always)]
    pub fn has_any(self, corner: MatrixCoord, extent: MatrixCoord) -> bool {
        let [bottom_left, top_right] = far_corners(corner, extent);
        self.has(bottom_left) | self.has(top_right)
    }
}

#[inline(always)]
fn far_corners(corner: MatrixCoord, extent: MatrixCoord) -> [MatrixCoord; 2] {
    [corner + MatrixCoord::new(extent.row - 1, 0), corner + MatrixCoord::new(0, extent.column - 1)]
}

/// Whether results `T` of accumulators `Sum` are worth the code for a mask, as those of BLAS and of 16-bit floats are.
pub(crate) const fn suits<T: Element, Sum: Element>() -> bool {
    T::BITS >= 16
        && !T::TYPE.is_integer()
        && !matches!(Sum::TYPE, ElementType::S32 | ElementType::F16)
}
