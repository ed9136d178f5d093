//! Pitch-linear coordinates, and what all coordinates share.

use core::fmt::Debug;
use core::ops;

use falchion_core::{MatrixCoord, Tensor4DCoord};

use crate::Matrix;

/// A position, or an extent, along a contiguous and a strided axis.
///
/// The operators work on each component. Addition, subtraction, multiplication and negation wrap,
/// so that adding a negated step moves back by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct PitchLinearCoord {
    /// Along the axis whose elements are neighbours in memory.
    pub contiguous: u32,
    /// Along the other axis.
    pub strided: u32,
}

impl PitchLinearCoord {
    /// Makes a coordinate from its components.
    #[inline(always)]
    pub const fn new(contiguous: u32, strided: u32) -> Self {
        Self { contiguous, strided }
    }

    /// A position in a matrix that is stored in `order`.
    #[inline(always)]
    pub const fn from_matrix(coord: MatrixCoord, order: Matrix) -> Self {
        match order {
            Matrix::ColumnMajor => Self::new(coord.row, coord.column),
            Matrix::RowMajor => Self::new(coord.column, coord.row),
        }
    }

    /// The row and column of this position in a matrix that is stored in `order`.
    #[inline(always)]
    pub const fn to_matrix(self, order: Matrix) -> MatrixCoord {
        match order {
            Matrix::ColumnMajor => MatrixCoord::new(self.contiguous, self.strided),
            Matrix::RowMajor => MatrixCoord::new(self.strided, self.contiguous),
        }
    }

    /// Whether `coord` is below this extent along both axes.
    #[inline(always)]
    pub const fn contains(self, coord: Self) -> bool {
        (coord.contiguous < self.contiguous) & (coord.strided < self.strided)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident, $assign_trait:ident $assign:ident => $on_u32:ident;)+) => {$(
        impl ops::$trait for PitchLinearCoord {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.contiguous.$on_u32(other.contiguous), self.strided.$on_u32(other.strided))
            }
        }

        impl ops::$assign_trait for PitchLinearCoord {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    )+};
}

operators! {
    Add add, AddAssign add_assign => wrapping_add;
    Sub sub, SubAssign sub_assign => wrapping_sub;
    Mul mul, MulAssign mul_assign => wrapping_mul;
    Div div, DivAssign div_assign => wrapping_div;
}

impl ops::Neg for PitchLinearCoord {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::default() - self
    }
}

/// A contiguous and a strided extent, as a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PitchLinearShape<const CONTIGUOUS: u32, const STRIDED: u32>;

impl<const CONTIGUOUS: u32, const STRIDED: u32> PitchLinearShape<CONTIGUOUS, STRIDED> {
    /// The contiguous extent.
    pub const CONTIGUOUS: u32 = CONTIGUOUS;
    /// The strided extent.
    pub const STRIDED: u32 = STRIDED;
    /// The number of elements.
    pub const COUNT: u64 = CONTIGUOUS as u64 * STRIDED as u64;
    /// Both extents as a value.
    pub const EXTENT: PitchLinearCoord = PitchLinearCoord::new(CONTIGUOUS, STRIDED);
}

pub trait Sealed {}

/// What a named layout is indexed by: a few `u32` components. The trait is sealed.
pub trait Coordinate: Sealed + Copy + Debug + Default + Eq {
    /// An array with one entry for each axis.
    type Components: AsRef<[u32]> + AsMut<[u32]> + Copy + Default;

    /// The components, in the order of the constructor's arguments.
    fn components(self) -> Self::Components;

    /// The coordinate that has these components.
    fn from_components(components: Self::Components) -> Self;

    /// Every coordinate inside this extent, last component fastest.
    fn coordinates(self) -> impl Iterator<Item = Self> {
        let extent = self.components();
        let first = (!extent.as_ref().contains(&0)).then(Self::default);
        core::iter::successors(first, move |coord| {
            let mut next = coord.components();
            advance(next.as_mut(), extent.as_ref()).then(|| Self::from_components(next))
        })
    }
}

/// Steps `coord` to the next position inside `extent`, last component fastest; false at the end.
pub(crate) fn advance(coord: &mut [u32], extent: &[u32]) -> bool {
    coord.iter_mut().zip(extent).rev().any(|(component, &end)| {
        *component = (*component + 1) % end;
        *component != 0
    })
}

macro_rules! coordinates {
    ($($type:ident [$rank:literal] { $($field:ident),+ })+) => {$(
        impl Sealed for $type {}

        impl Coordinate for $type {
            type Components = [u32; $rank];

            #[inline(always)]
            fn components(self) -> [u32; $rank] {
                [$(self.$field),+]
            }

            #[inline(always)]
            fn from_components([$($field),+]: [u32; $rank]) -> Self {
                Self { $($field),+ }
            }
        }
    )+};
}

coordinates! {
    PitchLinearCoord[2] { contiguous, strided }
    MatrixCoord[2] { row, column }
    Tensor4DCoord[4] { n, h, w, c }
}

impl Sealed for u32 {}

impl Coordinate for u32 {
    type Components = [u32; 1];

    #[inline(always)]
    fn components(self) -> [u32; 1] {
        [self]
    }

    #[inline(always)]
    fn from_components([index]: [u32; 1]) -> Self {
        index
    }
}
