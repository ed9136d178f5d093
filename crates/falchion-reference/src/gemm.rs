//! The description of a product, and the ways to check a result against it.

use falchion_core::Float;
use falchion_runtime::{MatrixView, Stream};

use crate::error::Error;
use crate::host::{HostMatrix, HostProblem};
use crate::kernel;
use crate::matrix::{Matrix, Problem};
use crate::operand::Operand;
use crate::rule::Rule;
use crate::tally::Tally;
use crate::verdict::Verdict;

/// α·A·B + β·C, for matrices of `f16`, `bf16` or `f32` in any order.
///
/// An element of a result is right if rounding to its type, to nearest even, can give it from a
/// value that is no further from the `f64` result than `f32` arithmetic explains:
///
/// > 2⁻²⁴ · ((k + 16) · |α| · Σ|a·b| + 2 · |α · Σa·b| + 2 · |β · c|)
///
/// and the smallest `f32` for each of those roundings, in case it underflows. So a result beyond the
/// type's range must be infinite, and NaN is right only where the `f64` result is NaN.
///
/// As in BLAS, A and B are not read if α is 0, nor is C if β is 0.
#[derive(Debug)]
#[must_use]
pub struct Gemm<'a> {
    a: Operand<'a>,
    b_transposed: Operand<'a>,
    c: Option<Operand<'a>>,
    alpha: f32,
    beta: f32,
    is_exact: bool,
}

impl<'a> Gemm<'a> {
    /// The product of `a`, which is m×k, and `b`, which is k×n.
    pub fn new<T: Float>(a: MatrixView<'a, T>, b: MatrixView<'a, T>) -> Self {
        let (a, b_transposed) = (Operand::new(a), Operand::new(b.t()));
        Self { a, b_transposed, c: None, alpha: 1.0, beta: 0.0, is_exact: false }
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta` times `c`, which is m×n. A second call replaces the first.
    pub fn add<U: Float>(self, beta: f32, c: MatrixView<'a, U>) -> Self {
        Self { beta, c: Some(Operand::new(c)), ..self }
    }

    /// Allows no error but the last rounding, for inputs such as small integers on which `f32`
    /// arithmetic is exact.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// Checks `d` in the faster way: on a GPU where it lies, and for the emulator on the host.
    pub fn check<U: Float>(&self, stream: &Stream, d: MatrixView<'_, U>) -> Result<Verdict, Error> {
        if stream.device().is_emulator() {
            self.check_on_host(stream, d)
        } else {
            self.check_on_device(stream, d)
        }
    }

    /// Checks `d` with a kernel, which takes a few megabytes whatever the size, and waits for it.
    pub fn check_on_device<U: Float>(
        &self,
        stream: &Stream,
        d: MatrixView<'_, U>,
    ) -> Result<Verdict, Error> {
        self.check_with(stream, &Operand::new(d), |problem, d| {
            // SAFETY: the matrices come from views that are still borrowed.
            unsafe { kernel::run(stream, problem, d) }
        })
    }

    /// Downloads the matrices and checks `d` on all cores. The verdict is the same as the device's.
    pub fn check_on_host<U: Float>(
        &self,
        stream: &Stream,
        d: MatrixView<'_, U>,
    ) -> Result<Verdict, Error> {
        self.check_with(stream, &Operand::new(d), |problem, d| {
            // SAFETY: the matrices come from views that are still borrowed.
            let (problem, d) = unsafe {
                (HostProblem::download(stream, problem)?, HostMatrix::download(stream, d)?)
            };
            Ok(problem.check(&d))
        })
    }

    /// Downloads the matrices and returns α·A·B + β·C in `f64`, row after row.
    ///
    /// ```
    /// # use falchion_runtime::{Device, DeviceMatrix};
    /// # let stream = Device::emulator().new_stream()?;
    /// let a = DeviceMatrix::from_slice(&stream, 2, 1, &[1.0f32, 3.0])?;
    /// let gemm = falchion_reference::Gemm::new(a.view(), a.view().t()).alpha(0.5);
    /// assert_eq!(gemm.product(&stream)?, [0.5, 1.5, 1.5, 4.5]);
    /// # Ok::<(), falchion_reference::Error>(())
    /// ```
    pub fn product(&self, stream: &Stream) -> Result<Vec<f64>, Error> {
        let (problem, [m, n]) = (self.problem(stream)?, self.extent());
        let mut product = bytemuck::try_zeroed_vec(m.saturating_mul(n))
            .map_err(|()| Error::OutOfHostMemory(m, n))?;
        if !product.is_empty() {
            // SAFETY: the matrices come from views that are still borrowed.
            unsafe { HostProblem::download(stream, problem) }?.write_product(&mut product);
        }
        Ok(product)
    }

    fn check_with(
        &self,
        stream: &Stream,
        d: &Operand<'_>,
        tally: impl FnOnce(Problem, Matrix) -> falchion_runtime::Result<Tally>,
    ) -> Result<Verdict, Error> {
        let problem = self.problem(stream)?;
        d.require_extent("D", self.extent())?;
        let (is_empty, d) = (d.extent.contains(&0), d.matrix(stream)?);
        Ok(Verdict::new(if is_empty { Tally::default() } else { tally(problem, d)? }))
    }

    fn extent(&self) -> [usize; 2] {
        [self.a.extent[0], self.b_transposed.extent[0]]
    }

    fn problem(&self, stream: &Stream) -> Result<Problem, Error> {
        let ([m, k], [n, b_rows]) = (self.a.extent, self.b_transposed.extent);
        if k != b_rows {
            let message = format!("A is {m}×{k}, so B needs {k} rows, but it is {b_rows}×{n}");
            return Err(Error::MismatchedShapes(message));
        }
        self.c.as_ref().map_or(Ok(()), |c| c.require_extent("C", [m, n]))?;

        let has_product = self.alpha != 0.0 && k > 0;
        let (alpha, depth) = if has_product { (self.alpha.into(), k as u64) } else { (0.0, 0) };
        let a = Matrix { columns: depth, ..self.a.matrix(stream)? };
        let b_transposed = Matrix { columns: depth, ..self.b_transposed.matrix(stream)? };
        let c = match &self.c {
            Some(c) if self.beta != 0.0 => c.matrix(stream)?,
            _ => Matrix { rows: 0, ..a },
        };
        let rule = Rule { alpha, beta: self.beta.into(), depth, is_exact: self.is_exact };
        Ok(Problem { a, b_transposed, c, rule })
    }
}
