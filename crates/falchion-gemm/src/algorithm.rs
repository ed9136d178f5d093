//! What every GEMM kernel is.

use falchion_arch::Resources;
use falchion_core::MatrixCoord;
use falchion_epilogue::OutputOp;
use falchion_epilogue::internal::IntoOutputOp;
use falchion_threadblock::mma::DefaultStep;
use falchion_threadblock::{Collective, GemmConfig};
use falchion_warp::{TiledMma, WarpgroupAtom};

/// The elements of a configuration's accumulator.
pub type SumOf<C> = <<C as GemmConfig>::Mma as TiledMma>::Sum;

/// The MMA step that a configuration with this atom has by default.
pub type StepFor<Atom> = <<Atom as WarpgroupAtom>::ElementA as DefaultStep>::Step;

/// The kernel for a configuration and the output that its declaration names.
pub type AlgorithmOf<C, Output> =
    <C as Configured>::Algorithm<<Output as IntoOutputOp<SumOf<C>>>::Op>;

/// What the launch of [`AlgorithmOf`] takes beside a problem.
pub type FusionOf<C, Output> = <Output as IntoOutputOp<SumOf<C>>>::Fusion<Plain>;

/// Stands for the fusion, or the arguments, of a kernel that takes none.
#[derive(Clone, Copy, Debug)]
pub enum Plain {}

/// All that crosses a launch, with the code that each thread runs on it.
pub trait Algorithm: Copy + 'static {
    /// The resources to declare the kernel with.
    const BLOCK: Resources;

    /// The kernel's body.
    fn main(&self);
}

/// A configuration that knows its kernel.
pub trait Configured: GemmConfig {
    /// The kernel for the output operation `Op`.
    type Algorithm<Op: OutputOp>;
}

/// Converts between a position in D and one in the mainloop's product.
#[inline(always)]
pub(crate) const fn turn<C: Collective>(at: MatrixCoord) -> MatrixCoord {
    if C::IS_SWAPPED { at.transposed() } else { at }
}
