//! What can go wrong in the algebra.

use core::fmt;

use super::Layout;

/// A layout that cannot be written, or an operation whose precondition is not met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LayoutError {
    /// A leaf, or the range that a complement is to cover, has size 0.
    ZeroSize,
    /// A size or a stride is below 0.
    Negative,
    /// A number, a size or a cosize does not fit in 64 bits.
    Overflow,
    /// A tuple has no parts.
    EmptyTuple,
    /// More than [`Layout::MAX_LEAVES`] leaves.
    TooManyLeaves,
    /// Tuples nested deeper than [`Layout::MAX_DEPTH`].
    TooDeep,
    /// The shape and the stride are nested differently.
    NestingMismatch,
    /// Text that is not CuTe's notation.
    Syntax {
        /// What should have come next.
        expected: &'static str,
        /// Where, counting characters from 1.
        position: usize,
    },
    /// In a composition, a leaf of the second layout crosses a cut of the first at uneven intervals.
    StrideDivisibility {
        /// The stride.
        stride: u64,
        /// The running product of the first layout's sizes.
        cut: u64,
    },
    /// In a composition, a leaf of the second layout ends part of the way between two cuts.
    ShapeDivisibility {
        /// The leaf's size.
        size: u64,
        /// The leaf's stride.
        stride: u64,
        /// The running product of the first layout's sizes.
        cut: u64,
    },
    /// In a composition, adding the second layout's leaves carries across a cut of the first.
    Carry {
        /// The running product of the first layout's sizes.
        cut: u64,
    },
    /// The gaps of a layout do not form a layout.
    NoComplement {
        /// The stride that breaks the pattern.
        stride: u64,
        /// Size times stride of the leaf with the next smaller stride.
        span: u64,
    },
    /// A left inverse was asked of a layout whose leaves overlap.
    NotInjective,
    /// A left inverse was asked of a layout in which a stride does not divide the next larger one.
    NoLeftInverse {
        /// The larger stride.
        stride: u64,
        /// The stride that does not divide it.
        smaller: u64,
    },
    /// `zipped_divide` was given no tile, or more tiles than the layout has top-level parts.
    TileCount {
        /// The number of top-level parts.
        rank: usize,
        /// The number of tiles.
        tiles: usize,
    },
    /// A swizzle reads bits that it also writes.
    SwizzleOverlap,
    /// A swizzle reaches past bit 63.
    SwizzleTooWide,
}

impl LayoutError {
    /// The rule that was broken, without the numbers that `Display` adds.
    pub const fn rule(&self) -> &'static str {
        match self {
            Self::ZeroSize => "every size must be at least 1",
            Self::Negative => "sizes and strides must not be negative",
            Self::Overflow => "a layout's numbers, size and cosize must fit in 64 bits",
            Self::EmptyTuple => "a tuple must have at least one part",
            Self::TooManyLeaves => "a layout may have at most 32 leaves",
            Self::TooDeep => "a layout may nest at most 16 tuples deep",
            Self::NestingMismatch => "the shape and the stride must be nested alike",
            Self::Syntax { .. } => "not CuTe's notation",
            Self::StrideDivisibility { .. } => {
                "to compose A with B, a leaf of B that crosses a cut of A (a running product of \
                 its sizes) must do so in equal runs, as when its stride divides the cut"
            }
            Self::ShapeDivisibility { .. } => {
                "to compose A with B, a cut of A (a running product of its sizes) that falls \
                 inside a leaf of B must divide that leaf's size times stride"
            }
            Self::Carry { .. } => {
                "to compose A with B, adding B's leaves must not carry across a cut of A \
                 (a running product of its sizes)"
            }
            Self::NoComplement { .. } => {
                "a layout has a complement only if, with its leaves sorted by stride, each stride \
                 is a multiple of the size times stride before it"
            }
            Self::NotInjective => {
                "a layout whose leaves overlap has no left inverse: it is not injective, even \
                 without its leaves of stride 0"
            }
            Self::NoLeftInverse { .. } => {
                "for a left inverse, with the layout's leaves sorted by stride, each stride must \
                 be a multiple of the one before it"
            }
            Self::TileCount { .. } => {
                "a layout takes at least one tile, and at most one for each top-level part"
            }
            Self::SwizzleOverlap => "in a swizzle Sw<B,M,S>, S must be at least B",
            Self::SwizzleTooWide => "in a swizzle Sw<B,M,S>, B + M + S must be at most 64",
        }
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rule())?;
        match *self {
            Self::Syntax { expected, position } => {
                write!(f, ": expected {expected} at character {position}")
            }
            Self::StrideDivisibility { stride, cut } => write!(f, ": cut {cut}, stride {stride}"),
            Self::ShapeDivisibility { size, stride, cut } => {
                write!(f, ": cut {cut}, leaf {size}:{stride}")
            }
            Self::Carry { cut } => write!(f, ": cut {cut}"),
            Self::NoComplement { stride, span } | Self::NoLeftInverse { stride, smaller: span } => {
                write!(f, ": {stride} is not a multiple of {span}")
            }
            Self::TileCount { rank, tiles } => write!(f, ": rank {rank}, tiles {tiles}"),
            _ => Ok(()),
        }
    }
}

impl core::error::Error for LayoutError {}

/// The layout inside `result`. In a constant, an error stops compilation with the broken rule.
///
/// ```
/// use falchion_layout::{Layout, expect, layout};
///
/// const TILED: Layout = expect(layout!(24 : 1).logical_divide(&layout!(4 : 2)));
/// assert_eq!(TILED, layout!((4, (2, 3)) : (2, (1, 8))));
/// ```
///
/// ```compile_fail,E0080
/// use falchion_layout::{Layout, expect, layout};
///
/// const OVERLAP_UNDONE: Layout = expect(layout!((4, 4) : (1, 2)).left_inverse());
/// ```
///
/// # Panics
///
/// With [`LayoutError::rule`], if `result` is an error.
#[track_caller]
pub const fn expect(result: Result<Layout, LayoutError>) -> Layout {
    match result {
        Ok(layout) => layout,
        Err(error) => panic!("{}", error.rule()),
    }
}
