//! Why a check could not be made.

use falchion_core::ElementType;

/// Why a check could not be made. A wrong result is no error: it is a [`Verdict`](crate::Verdict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operands' extents do not fit together.
    #[error("{0}")]
    MismatchedShapes(String),
    /// There are too many batches, or the last one ends outside an operand's slice.
    #[error("{0}")]
    InvalidBatches(String),
    /// Elements of this type share bytes, which only A and B may do, and only if both have it.
    #[error("the reference takes {0} only as the type of both A and B")]
    UnsupportedType(ElementType),
    /// An operand or a scalar is complex, but the result has this real type.
    #[error("the product is complex, but D is {0}")]
    RealResult(ElementType),
    /// The options of a layer break this rule.
    #[error("{0}")]
    InvalidLayer(&'static str),
    /// A fill's parameters describe no distribution.
    #[error("{0}")]
    InvalidFill(String),
    /// The host cannot hold a matrix of this many rows and columns.
    #[error("out of host memory for a {0}×{1} matrix")]
    OutOfHostMemory(usize, usize),
    /// The device failed or refused.
    #[error(transparent)]
    Runtime(#[from] falchion_runtime::Error),
}
