//! Turning a problem into the parameters of a kernel.

mod cooperative;
mod matrix_vector;
mod warp_specialized;

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_core::{Element, GemmCoord, MatrixCoord};
use falchion_epilogue::{LinearCombination, Scaled, Source, Target};
use falchion_runtime::Device;
use falchion_threadblock::scheduler::TileScheduler;

use super::matrix::RawMatrix;
use super::problem::RawProblem;
use super::{Description, Error};
use crate::algorithm::Algorithm;

/// The rows of D in one band of the [`TileScheduler`]: about the side of the square that the 132
/// multiprocessors of an H100 cover at once.
pub const BAND_ROWS: u32 = 2048;

/// A kernel that the host can launch on a [`Problem`](super::Problem).
#[diagnostic::on_unimplemented(
    message = "this kernel cannot be launched on a `Problem`",
    note = "the output operation must be a `LinearCombination<D, Sum>` with the product's `Sum`"
)]
pub trait Prepare: Algorithm {
    /// All but its name.
    const DESCRIPTION: Description;

    /// The parameters and the number of blocks.
    ///
    /// # Safety
    /// `problem` must be as a [`Plan`](super::Plan) for this kernel leaves it, with D not empty, and
    /// its memory must be valid in the launch.
    unsafe fn prepare(
        problem: &RawProblem,
        kernel: &Kernel<Self>,
        device: &Device,
    ) -> Result<(Self, u32), Error>;
}

impl RawProblem {
    /// A and Bᵀ as `kernel` reads them: row-major, with their leading dimensions.
    fn lines(&self, kernel: &Description) -> [(RawMatrix, usize); 2] {
        std::array::from_fn(|index| {
            let is_k_major = kernel.is_k_major().is_none_or(|both| both[index]);
            let lines = if is_k_major { self.inputs[index] } else { self.inputs[index].t() };
            // An input that is not read may lie anyhow.
            (lines, lines.ld().unwrap_or(0))
        })
    }

    fn output<T: Scaled, Sum>(&self) -> LinearCombination<T, Sum> {
        LinearCombination::new(T::scalar(self.alpha), T::scalar(self.beta))
    }

    /// # Safety
    /// As for [`Prepare::prepare`], for a kernel whose output is `T`.
    unsafe fn c_and_d<T: Element + Pod>(&self) -> (Source<T>, Target<T>) {
        let Self { c, d, size, .. } = self;
        // SAFETY: the caller vouches for the memory, and a plan leaves D row-major.
        unsafe {
            let source = Source::new(c.start(), size.mn(), c.strides);
            (source, Target::new(d.start(), size.mn(), d.ld().unwrap_or(0)))
        }
    }

    /// The order of D's patches.
    fn scheduler(&self, patch: MatrixCoord) -> Result<TileScheduler, Error> {
        let GemmCoord { m, n, k } = self.size;
        TileScheduler::new(self.size.mn().div_ceil(patch), BAND_ROWS / patch.row)
            .ok_or(Error::TooLarge(m as usize, n as usize, k as usize))
    }
}
