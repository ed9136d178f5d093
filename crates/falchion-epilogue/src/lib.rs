//! What happens to a finished tile: an [output operation](OutputOp) turns accumulators into results, and an
//! epilogue brings them to memory.
//!
//! | Operation | Computes |
//! |---|---|
//! | [`LinearCombination`] | α·A·B + β·C |
//! | [`LinearBias`] | α·A·B + β·C + bias, for `f64` and complex numbers |
//! | [`LinearLayer`], [`GatedLayer`] | A fused linear operation: α·A·B + β·C with scales, a bias and an activation chosen at run time |
//! | [`Mapped`] | Another operation, with a C and a D that an [`OutputMap`] places |
//! | A [`Fusion`](fusion::Fusion) | What you compose from closures |
//!
//! | Epilogue | For | Route |
//! |---|---|---|
//! | [`StandardEpilogue`] | Any warp's product | Through shared memory, where partitions of K are added |
//! | [`TmaStore`] | A warpgroup's product | Through shared memory and TMA |
//! | [`RoundedEpilogue`] | A warpgroup's product, in the common case of 16-bit results | Rounded first, then through shared memory |
//! | [`ClusterEpilogue`] | Any product, in slices of K or transposed | Through the shared memory of a cluster, where the slices are added |
//! | [`TurningEpilogue`] | A warpgroup's transposed product, in a persistent kernel | Through half a kilobyte of shared memory for each warp |
//! | [`InterleavedEpilogue`] | Narrow integers in interleaved columns | Straight from registers |

#![no_std]

mod activation;
mod cluster;
mod destination;
mod factor;
mod form;
pub mod format;
pub mod fusion;
mod input;
mod interleaved;
mod linear_bias;
mod linear_combination;
mod linear_layer;
mod mapped;
mod mask;
mod matrix;
mod operand;
mod rounded;
mod runs;
mod share;
mod staging;
mod standard;
mod tma_store;
mod turning;

pub use activation::Activation;
pub use cluster::{ClusterEpilogue, Slices};
pub use destination::Destination;
use falchion_core::{Array, Element, MatrixCoord};
pub use input::OpInput;
pub use interleaved::{
    AccumulatorFragmentIterator, Interleaved, InterleavedEpilogue, InterleavedTileIterator,
    OutputTileIterator, TensorOpFragmentIterator,
};
pub use linear_bias::LinearBias;
pub use linear_combination::{LinearCombination, Scaled};
pub use linear_layer::{GatedLayer, LinearLayer};
pub use mapped::{Mapped, OutputMap, Spot};
pub use matrix::{Batch, Source, Target};
pub use rounded::RoundedEpilogue;
pub use share::{Projection, Share};
pub use standard::StandardEpilogue;
pub use tma_store::{TMA_STORE_BYTES, TmaStore};
pub use turning::{TURNING_BYTES, TurningEpilogue};
pub use {
    falchion_arch as arch, falchion_core as numbers, falchion_layout as layout,
    falchion_reduction as reduction, falchion_warp as warp,
};

/// What `falchion-gemm` needs to check and launch an operation.
#[doc(hidden)]
pub mod internal {
    pub use crate::form::{FORM, Form, HAS_WHOLE_ROWS};
    pub use crate::fusion::operation::{Fused, IntoOutputOp};
    pub use crate::fusion::parameter::Outputs;
    pub use crate::fusion::slots::Slots;
    pub use crate::fusion::totals::TOTALS_SHARED_BYTES;
    pub use crate::linear_bias::IS_HERMITIAN;
    pub use crate::linear_layer::Layer;
    pub use crate::mask::{MASK, Mask};
    pub use crate::operand::{Access, Operand, Use};
}

/// Turns the accumulators of A·B into the values of D. It crosses the launch, so it is `#[repr(C)]`.
///
/// This is the seam for kernels of one's own. For `gemm_kernel!`, write a [`Fusion`](fusion::Fusion).
pub trait OutputOp: Copy + 'static {
    /// The elements of the accumulator.
    type Sum: Element;
    /// The elements of C and D.
    type Output: Element;

    /// Whether each two neighbouring columns of A·B make one of C and D. The values at odd indices of
    /// a share are then ignored.
    const IS_PAIRED: bool = false;

    /// Whether each thread must hold both columns of a pair.
    #[doc(hidden)]
    const NEEDS_PAIRS: bool = Self::IS_PAIRED;
    /// Whether the results are stored.
    #[doc(hidden)]
    const WRITES_D: bool = true;
    /// Whether a load-time constant can limit C and D to a triangle.
    #[doc(hidden)]
    const TAKES_MASK: bool = false;
    /// The bytes of the values that it reduces by rows, by columns and all together.
    #[doc(hidden)]
    const REDUCED: [u32; 3] = [0; 3];

    /// Every thread's part in the launch that follows, if anything is [reduced](Self::REDUCED). From a batch, its first
    /// row and a position, `is_computed` says whether the kernel's domain has that element.
    #[doc(hidden)]
    #[inline(always)]
    fn finish_reductions(&self, _is_computed: impl Fn(u32, u32, MatrixCoord) -> bool) {}

    /// The values of D for a thread's `share`, from its accumulators.
    fn apply<S: Share<Self::Output>>(
        &self,
        accumulators: Array<Self::Sum, S::Len>,
        share: &S,
    ) -> Array<Self::Output, S::Len>;

    /// As [`apply`](Self::apply), for integer totals that were added up from slices of K and may have passed
    /// the range of `i32`. It gets them both `saturated` to that range and `exact`.
    #[inline(always)]
    fn apply_exact<S: Share<Self::Output>>(
        &self,
        saturated: Array<Self::Sum, S::Len>,
        _exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<Self::Output, S::Len> {
        self.apply(saturated, share)
    }

    // The methods below only make an operation faster on Hopper.

    /// Whether it can have [`inputs`](Self::inputs) other than C, whose addresses take registers.
    const HAS_OPERANDS: bool = true;

    /// Names all that [`apply`](Self::apply) reads for `batch`, so that it can be fetched ahead.
    #[inline(always)]
    fn inputs(&self, _batch: &Batch<Self::Output>, _visit: impl FnMut(OpInput)) {}

    /// The same operation in a form that stores nothing, and reads only vectors that it
    /// [names](Self::inputs), if its present settings allow one. An epilogue can afford to unroll that.
    #[inline(always)]
    fn light(&self) -> Option<impl OutputOp<Sum = Self::Sum, Output = Self::Output>> {
        None::<Self>
    }

    /// As [`light`](Self::light), for a form with only a few instructions for each element. Even code that runs
    /// only once can afford to unroll that.
    #[inline(always)]
    fn brief(&self) -> Option<impl OutputOp<Sum = Self::Sum, Output = Self::Output>> {
        None::<Self>
    }

    /// As [`light`](Self::light), for a form that reads only C.
    #[inline(always)]
    fn blend(&self) -> Option<impl OutputOp<Sum = Self::Sum, Output = Self::Output>> {
        None::<Self>
    }

    /// Calls `run` once, with itself or with a copy whose settings are the same, but constants. Inlined,
    /// a common case is then compiled without the branches of the others.
    #[inline(always)]
    fn specialize(&self, mut run: impl FnMut(&Self)) {
        run(self);
    }
}
