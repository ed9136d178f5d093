//! Why a GEMM was refused.

use std::fmt;

use super::MAX_EXTENT;

/// One of the matrices of D = α·A·B + β·C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs)]
pub enum Operand {
    A,
    B,
    C,
    D,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Why a GEMM did not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operand's extent does not fit the others'.
    #[error("{operand} is {}×{}, but the product needs {}×{}", has[0], has[1], needs[0], needs[1])]
    #[non_exhaustive]
    Shape {
        /// The first operand that disagrees with those before it.
        operand: Operand,
        /// Its rows and columns.
        has: [usize; 2],
        /// The rows and columns that would fit.
        needs: [usize; 2],
    },
    /// An extent is above [`MAX_EXTENT`], or D has more than 2³¹ tiles.
    #[error("{0}×{1}×{2} is too large: the limit is {MAX_EXTENT} for each of m, n and k")]
    TooLarge(usize, usize, usize),
    /// An operand does not start, or its rows or columns do not, at a multiple of 16 bytes.
    #[error(
        "the {what} of {operand} is {bytes} bytes past a multiple of 16; `DeviceMatrix` pads as needed"
    )]
    #[non_exhaustive]
    Misaligned {
        /// The operand at fault.
        operand: Operand,
        /// Its `address` or its `leading dimension`.
        what: &'static str,
        /// The remainder.
        bytes: usize,
    },
    /// An operand is row-major where the kernel takes column-major, or the reverse.
    #[error("{0} is not in the order that the kernel takes")]
    WrongOrder(Operand),
    /// No kernel takes these types. The text names them.
    #[error("there is no kernel for {0}")]
    Unsupported(String),
    /// The device refused or failed.
    #[error(transparent)]
    Runtime(#[from] falchion_runtime::Error),
}
