//! What every GEMM kernel is.

use falchion_arch::Resources;
use falchion_epilogue::OutputOp;
use falchion_threadblock::GemmConfig;
use falchion_warp::TiledMma;

/// The elements of a configuration's accumulator.
pub type SumOf<C> = <<C as GemmConfig>::Mma as TiledMma>::Sum;

/// All that crosses a launch, with the code that each thread runs on it.
pub trait Algorithm: Copy + 'static {
    /// What to declare the kernel with.
    const RESOURCES: Resources;

    /// The kernel's body.
    fn run(&self);
}

/// A configuration that knows its kernel.
pub trait Configured: GemmConfig {
    /// The kernel for the output operation `Op`.
    type Algorithm<Op: OutputOp>;
}
