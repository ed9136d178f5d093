//! The output operations that the host can make.

use bytemuck::Pod;
use falchion_core::{ConvertFrom, Element};
use falchion_epilogue::format::Format;
use falchion_epilogue::fusion::Fusion;
use falchion_epilogue::internal::Fused;
use falchion_epilogue::{
    LinearBias, LinearCombination, LinearLayer, Mapped, OutputMap, OutputOp, Scaled,
};

use super::Job;
use crate::host::layer::LayerOptions;
use crate::host::scalar::RawScalar;
use crate::{Features, OutputKind};

/// An output operation that follows from a job.
pub trait FromJob: OutputOp {
    /// How the operation makes D.
    const KIND: OutputKind;
    /// The options that it takes beside α and β.
    const OPTIONS: Features =
        Features::FUSED_LINEAR.and(Features::BIAS).when(matches!(Self::KIND, OutputKind::Layer));
    /// Whether its problems have a D. One that the epilogue does not write gives only its type and its extent.
    const HAS_D: bool = Self::WRITES_D;
    /// Whether a load-time constant chooses the type of D.
    const HAS_SIBLING: bool = false;

    /// # Safety
    /// As for [`Prepare::prepare`](super::Prepare::prepare), for a kernel with this operation.
    unsafe fn from_job(job: &Job) -> Self;
}

impl<T: Scaled, Sum: Element, F: Format<T, Sum>> FromJob for LinearCombination<T, Sum, F>
where
    Self: OutputOp,
{
    const KIND: OutputKind = OutputKind::LinearCombination;
    const HAS_SIBLING: bool = F::HAS_SIBLING;

    unsafe fn from_job(job: &Job) -> Self {
        // SAFETY: the conditions are the same.
        unsafe { scalars(job) }
    }
}

impl<T: Scaled<Scalar = T> + ConvertFrom<T> + Pod> FromJob for LinearBias<T> {
    const KIND: OutputKind = OutputKind::LinearCombination;
    const OPTIONS: Features = Features::BIAS.and(Features::HERMITIAN);

    unsafe fn from_job(job: &Job) -> Self {
        let layer = job.layer.unwrap_or(&LayerOptions::NONE).for_launch(job.is_transposed);
        // SAFETY: the problem's checks saw to the bias's type, and the caller vouches for its memory.
        unsafe { Self::new(scalars(job), layer) }
    }
}

impl<T: Scaled, Sum, const IS_GATED: bool, F: Format<T, f32>> FromJob
    for LinearLayer<T, Sum, IS_GATED, F>
where
    Self: OutputOp,
{
    const KIND: OutputKind = OutputKind::Layer;
    const HAS_SIBLING: bool = F::HAS_SIBLING;

    unsafe fn from_job(job: &Job) -> Self {
        let layer = job.layer.unwrap_or(&LayerOptions::NONE).for_launch(job.is_transposed);
        // SAFETY: the problem's checks saw to the vectors' types, and the caller vouches for their memory.
        unsafe { Self::new(scalars(job), layer) }
    }
}

impl<F: Fusion, Sum> FromJob for Fused<F, Sum>
where
    Self: OutputOp,
{
    const KIND: OutputKind = OutputKind::Fusion;

    unsafe fn from_job(job: &Job) -> Self {
        // SAFETY: such a kernel's handle runs only with an `F`, which differs at most in its lifetimes.
        Self::new(unsafe { job.fusion.cast::<F>().read() }).with_slots(job.reduced)
    }
}

/// An output map that the host can make.
///
/// # Safety
/// It must be named only by kernels whose parts take these `Arguments`.
pub unsafe trait BindMap {
    /// What each run of those kernels takes.
    type Arguments;

    /// The map for one launch.
    fn bind(arguments: &Self::Arguments) -> Self;
}

impl<Op: FromJob<Output: Pod>, Map: OutputMap<Op::Output> + BindMap> FromJob for Mapped<Op, Map> {
    const KIND: OutputKind = Op::KIND;
    const HAS_D: bool = true;
    const HAS_SIBLING: bool = Op::HAS_SIBLING;

    unsafe fn from_job(job: &Job) -> Self {
        // SAFETY: the conditions are the same, and the map vouches for the type of the arguments.
        unsafe { Self { op: Op::from_job(job), map: Map::bind(job.arguments()) } }
    }
}

/// # Safety
/// As for [`FromJob::from_job`].
unsafe fn scalars<T: Scaled, Sum, F>(job: &Job) -> LinearCombination<T, Sum, F> {
    let [(alpha, at_alpha), (beta, at_beta)] = job.problem.scalars.map(|scalar| match scalar {
        RawScalar::Host(value) => (T::scalar(value), std::ptr::null()),
        RawScalar::Device { address, .. } => (T::Scalar::default(), address as *const _),
    });
    // SAFETY: the problem's checks saw to the scalars' types, and the caller vouches for their memory.
    unsafe { LinearCombination::<T, Sum>::new(alpha, beta).reading(at_alpha, at_beta) }.retyped()
}
