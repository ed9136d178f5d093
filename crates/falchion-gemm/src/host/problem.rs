//! The operands and scalars of one GEMM.

use falchion_core::{Float, GemmCoord};
use falchion_runtime::{MatrixView, MatrixViewMut};

use super::{Error, Operand};

/// The limit on each of m, n and k.
pub const MAX_EXTENT: usize = 1 << 30;

/// D = α·A·B + β·C, with inputs of type `T` and outputs of type `U`.
///
/// As in BLAS, C is not read when β is 0, nor are A and B when α is 0.
#[derive(Debug)]
#[must_use]
pub struct Problem<'a, T, U> {
    pub(super) a: MatrixView<'a, T>,
    pub(super) b: MatrixView<'a, T>,
    pub(super) c: Option<MatrixView<'a, U>>,
    pub(super) d: MatrixViewMut<'a, U>,
    pub(super) alpha: f32,
    beta: Option<f32>,
}

impl<'a, T: Float, U: Float> Problem<'a, T, U> {
    /// D = A·B.
    pub fn new(a: MatrixView<'a, T>, b: MatrixView<'a, T>, d: MatrixViewMut<'a, U>) -> Self {
        Self { a, b, c: None, d, alpha: 1.0, beta: None }
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: f32) -> Self {
        Self { beta: Some(beta), ..self }
    }

    /// Adds a matrix to the product. Without it, C is what D holds before.
    pub fn c(self, c: MatrixView<'a, U>) -> Self {
        Self { c: Some(c), ..self }
    }

    /// Checks that the extents fit each other and the limit, and returns them.
    pub fn size(&self) -> Result<GemmCoord, Error> {
        let (m, k, n) = (self.a.rows(), self.a.columns(), self.b.columns());
        let require = |operand, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::Shape { operand, has, needs }),
        };
        require(Operand::B, extent(self.b), [k, n])?;
        require(Operand::C, self.c.map_or([m, n], extent), [m, n])?;
        require(Operand::D, extent(self.d.view()), [m, n])?;
        if m.max(n).max(k) > MAX_EXTENT {
            return Err(Error::TooLarge(m, n, k));
        }
        Ok(GemmCoord::new(m as u32, n as u32, k as u32))
    }

    pub(super) fn effective_beta(&self) -> f32 {
        self.beta.unwrap_or(if self.c.is_some() { 1.0 } else { 0.0 })
    }

    /// Dᵀ = α·Bᵀ·Aᵀ + β·Cᵀ, which is the same work on the same memory.
    pub(super) fn transposed(self) -> Self {
        Self { a: self.b.t(), b: self.a.t(), c: self.c.map(MatrixView::t), d: self.d.t(), ..self }
    }
}

fn extent<T: Float>(view: MatrixView<'_, T>) -> [usize; 2] {
    [view.rows(), view.columns()]
}
