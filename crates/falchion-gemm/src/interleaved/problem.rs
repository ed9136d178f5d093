//! The operands and scalars of one interleaved GEMM.

use std::marker::PhantomData;

use falchion_core::{Element, GemmCoord};
use falchion_epilogue::Interleaved;
use falchion_runtime::{MatrixView, MatrixViewMut};

use super::{InterleavedMatrix, ReorderedB};
use crate::{Error, Problem};

/// D = α·A·B + β·C, where A, C and D hold `T`.
///
/// A·B is summed exactly in `i32`, and a K that could overflow that is refused. The rest is computed in `f32`,
/// rounded to nearest even and saturated. As in BLAS, C is not read when β is 0, nor are A and B when α is 0.
#[derive(Debug)]
#[must_use]
pub struct InterleavedProblem<'a, T, B = T>(pub(super) Problem<'a>, PhantomData<(T, B)>);

impl<'a, T: Interleaved, B: Interleaved> InterleavedProblem<'a, T, B> {
    /// D = A·B.
    pub fn new(
        a: &'a InterleavedMatrix<T>,
        b: &'a ReorderedB<B>,
        d: &'a mut InterleavedMatrix<T>,
    ) -> Self {
        let (rows, width) = (d.rows(), bytes::<T>(d.columns()));
        let d = MatrixViewMut::row_major(d.as_mut_slice(), rows, width, width).expect(FITS);
        let depth = bytes::<B>(b.rows());
        let b = MatrixView::column_major(b.as_slice(), depth, b.columns(), depth).expect(FITS);
        Self(Problem::new(packed(a), b, d).interleaved([T::TYPE, B::TYPE]), PhantomData)
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: f32) -> Self {
        Self(self.0.alpha(alpha), PhantomData)
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: f32) -> Self {
        Self(self.0.beta(beta), PhantomData)
    }

    /// Adds a matrix to the product. Without it, C is what D holds before.
    pub fn c(self, c: &'a InterleavedMatrix<T>) -> Self {
        Self(self.0.c(packed(c)).interleaved([T::TYPE, B::TYPE]), PhantomData)
    }

    /// Checks that the extents fit each other, and returns them.
    pub fn size(&self) -> Result<GemmCoord, Error> {
        self.0.size()
    }
}

const FITS: &str = "an interleaved matrix fits its buffer";

/// The row-major matrix that has the extent and the memory of `matrix`, which is all that the checks need.
fn packed<T: Interleaved>(matrix: &InterleavedMatrix<T>) -> MatrixView<'_, u8> {
    let width = bytes::<T>(matrix.columns());
    MatrixView::row_major(matrix.as_slice(), matrix.rows(), width, width).expect(FITS)
}

fn bytes<T: Element>(elements: usize) -> usize {
    elements / T::TYPE.unit_elements()
}
