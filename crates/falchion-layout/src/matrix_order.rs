//! Storage order as a run-time value.

/// The storage order of a matrix, as a run-time value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Matrix {
    /// The elements of a column are neighbours in memory.
    #[default]
    ColumnMajor = 0,
    /// The elements of a row are neighbours in memory.
    RowMajor = 1,
}

impl Matrix {
    /// The order in which the same memory holds the transposed matrix.
    #[inline(always)]
    pub const fn transposed(self) -> Self {
        match self {
            Self::ColumnMajor => Self::RowMajor,
            Self::RowMajor => Self::ColumnMajor,
        }
    }
}
