//! The halves of a square matrix.

/// A half of a square matrix, with its diagonal.
#[doc(alias("FillMode", "uplo"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The elements whose row is at least their column.
    Lower,
    /// The elements whose column is at least their row.
    Upper,
}

impl Triangle {
    /// The same elements, as the matrix's transpose has them.
    #[must_use]
    pub const fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }

    /// Whether the triangle has the element in this `row` and `column`.
    pub const fn contains(self, row: usize, column: usize) -> bool {
        match self {
            Self::Lower => row >= column,
            Self::Upper => row <= column,
        }
    }
}
