//! Why a check could not be made.

use falchion_core::ElementType;

/// Why a check could not be made. A wrong result is no error: it is a [`Verdict`](crate::Verdict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operands' extents do not fit together.
    #[error("{0}")]
    MismatchedShapes(String),
    /// The reference has no error bound for this type.
    #[error("the reference checks f16, bf16 and f32, not {0}")]
    UnsupportedType(ElementType),
    /// The host cannot hold a product of this many rows and columns.
    #[error("out of host memory for a {0}×{1} product")]
    OutOfHostMemory(usize, usize),
    /// The device failed or refused.
    #[error(transparent)]
    Runtime(#[from] falchion_runtime::Error),
}
