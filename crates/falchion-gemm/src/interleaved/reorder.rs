//! B, with its columns where the epilogue needs them.

use falchion_epilogue::Interleaved;
use falchion_runtime::{Result, Slice, Stream};

use super::InterleavedMatrix;
use super::matrix::{require_groups, require_len};

/// B of an [`InterleavedKernel`](super::InterleavedKernel), in device memory. Only [`reorder_b`] makes
/// one.
///
/// ```
/// # use falchion_gemm::interleaved::*;
/// fn multiply(a: &InterleavedMatrix<i8>, b: &ReorderedB<i8>, d: &mut InterleavedMatrix<i8>) {
///     let problem = InterleavedProblem::new(a, b, d);
/// }
/// ```
///
/// A B that was not reordered would give D with its columns mixed up, so it does not compile:
///
/// ```compile_fail,E0308
/// # use falchion_gemm::interleaved::*;
/// fn multiply(a: &InterleavedMatrix<i8>, b: &InterleavedMatrix<i8>, d: &mut InterleavedMatrix<i8>) {
///     let problem = InterleavedProblem::new(a, b, d);
/// }
/// ```
#[derive(Debug)]
pub struct ReorderedB<T> {
    transposed: InterleavedMatrix<T>,
}

/// Reorders B on the host and copies it to the device. `data` holds the elements row after row, and
/// `rows` (K) and `columns` (N) are multiples of the [interleave](Interleaved::INTERLEAVE) I.
///
/// In each group of I columns, column q·I/4 + 2j + e moves to 8j + 2q + e, for q < 4 and e < 2. The
/// result is stored as a packed [`RowMajorInterleaved`](falchion_layout::RowMajorInterleaved).
#[doc(alias = "reorder_column")]
pub fn reorder_b<T: Interleaved>(
    stream: &Stream,
    rows: usize,
    columns: usize,
    data: &[T],
) -> Result<ReorderedB<T>> {
    require_len(rows, columns, data.len())?;
    require_groups::<T>("the rows of B", rows)?;
    require_groups::<T>("the columns of B", columns)?;
    let element = |column, row| data[row * columns + original_column::<T>(column)];
    Ok(ReorderedB { transposed: InterleavedMatrix::from_fn(stream, columns, rows, element)? })
}

/// The column that moves to `reordered`.
fn original_column<T: Interleaved>(reordered: usize) -> usize {
    let group = T::INTERLEAVE as usize;
    let (atom, lane, within_pair) = (reordered % group / 8, reordered % 8 / 2, reordered % 2);
    reordered / group * group + lane * (group / 4) + 2 * atom + within_pair
}

impl<T: Interleaved> ReorderedB<T> {
    /// Borrows its buffer, for a kernel of your own.
    pub fn as_slice(&self) -> Slice<'_, u8> {
        self.transposed.as_slice()
    }

    /// The number of rows, K.
    pub fn rows(&self) -> usize {
        self.transposed.columns()
    }

    /// The number of columns, N.
    pub fn columns(&self) -> usize {
        self.transposed.rows()
    }
}
