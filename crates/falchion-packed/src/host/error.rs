//! Why a weight could not be packed or opened.

use std::fmt;

/// Why a weight could not be packed or opened.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tensor's shape does not fit the others'.
    #[error("{name} has shape {has:?}, but must have {needs:?} for {cause}")]
    #[non_exhaustive]
    Shape {
        /// The tensor, as the checkpoint calls it.
        name: &'static str,
        /// Its shape.
        has: Vec<usize>,
        /// The shape that would fit.
        needs: Vec<usize>,
        /// What that follows from.
        cause: String,
    },
    /// Some four elements of a matrix keep more than two.
    #[error("the weight is not 2:4 sparse: row {row} has {count} non-zeros in columns {column} to {}", column + 3)]
    #[non_exhaustive]
    NotSparse {
        /// The first such row.
        row: usize,
        /// Where its first such four start.
        column: usize,
        /// How many of them are not zero.
        count: usize,
    },
    /// An option, an index or a size is out of range. The text says which.
    #[error("{0}")]
    Invalid(String),
    /// The bytes are no packed weight that this release reads. The text says why.
    #[error("the bytes are no packed weight: {0}")]
    Malformed(String),
}

/// The text, since this is what `unwrap` and a test that returns the error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Returns [`Error::Invalid`] with this text, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($text)*)));
        }
    };
}
pub(super) use require;
