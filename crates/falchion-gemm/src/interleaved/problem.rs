//! The operands and scalars of one interleaved GEMM.

use falchion_core::{GemmCoord, MatrixCoord};
use falchion_epilogue::{Interleaved, LinearCombination};
use falchion_runtime::Stream;
use falchion_threadblock::mainloop::Operands;
use falchion_threadblock::scheduler::TileScheduler;

use super::block::Arguments;
use super::{InterleavedMatrix, ReorderedB};
use crate::host::{MAX_TILES, band_rows, exact_terms};
use crate::{Error, Operand};

/// D = α·A·B + β·C, where A, C and D hold `T`.
///
/// A·B is summed exactly in `i32`, and a K that could overflow that is refused. The rest is computed in `f32`, rounded to nearest even and
/// saturated. As in BLAS, C is not read when β is 0, nor are A and B when α is 0.
#[derive(Debug)]
#[must_use]
pub struct InterleavedProblem<'a, T, B = T> {
    a: &'a InterleavedMatrix<T>,
    b: &'a ReorderedB<B>,
    c: Option<&'a InterleavedMatrix<T>>,
    d: &'a mut InterleavedMatrix<T>,
    alpha: f32,
    beta: Option<f32>,
}

impl<'a, T: Interleaved, B: Interleaved> InterleavedProblem<'a, T, B> {
    /// D = A·B.
    pub fn new(
        a: &'a InterleavedMatrix<T>,
        b: &'a ReorderedB<B>,
        d: &'a mut InterleavedMatrix<T>,
    ) -> Self {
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
    pub fn c(self, c: &'a InterleavedMatrix<T>) -> Self {
        Self { c: Some(c), ..self }
    }

    /// Checks that the extents fit each other, and returns them.
    pub fn size(&self) -> Result<GemmCoord, Error> {
        let (m, n, k) = (self.a.rows(), self.b.columns(), self.a.columns());
        let require = |operand, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::Shape { operand, has, needs }),
        };
        require(Operand::B, [self.b.rows(), n], [k, n])?;
        require(Operand::C, self.c.map_or([m, n], |c| [c.rows(), c.columns()]), [m, n])?;
        require(Operand::D, [self.d.rows(), self.d.columns()], [m, n])?;
        let most = exact_terms([T::TYPE, B::TYPE]) as usize;
        if k > most {
            return Err(Error::TooDeep { k, most });
        }
        Ok(GemmCoord::new(m as u32, n as u32, k as u32))
    }

    /// The arguments of a kernel with this `tile`, valid for the next launch on `stream`.
    pub(super) fn arguments(
        self,
        tile: MatrixCoord,
        stream: &Stream,
    ) -> Result<Arguments<T>, Error> {
        let GemmCoord { m, n, k } = self.size()?;
        let extent = MatrixCoord::new(m, n);
        let band_rows = band_rows(m, tile, stream.device().multiprocessors());
        let scheduler = TileScheduler::new(extent.div_ceil(tile), band_rows / tile.row)
            .filter(|scheduler| scheduler.patches() <= MAX_TILES)
            .ok_or(Error::TooManyTiles(m, n, 1))?;

        // An empty product adds nothing, even if α is not finite.
        let (alpha, k) = if k == 0 || self.alpha == 0.0 { (1.0, 0) } else { (self.alpha, k) };
        let beta = self.beta.unwrap_or(if self.c.is_some() { 1.0 } else { 0.0 });
        let output = LinearCombination::new(alpha, beta);

        let starts = [self.a.as_slice().device_ptr(stream)?, self.b.as_slice().device_ptr(stream)?];
        let lds = [m, n].map(|lines| u64::from(lines) * u64::from(T::INTERLEAVE));
        // SAFETY: both buffers are aligned, and hold whole groups along K at these distances.
        let operands = unsafe { Operands::new(starts, lds, GemmCoord::new(m, n, k)) };
        let c = self.c.map(|c| c.as_slice().device_ptr(stream)).transpose()?;
        let d = self.d.as_mut_slice().device_ptr_mut(stream)?;
        Ok(Arguments { operands, c: c.unwrap_or(d), d, extent, scheduler, output })
    }
}
