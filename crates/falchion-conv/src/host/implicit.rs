//! Running a convolution on a GEMM kernel that has the parts for it.

use falchion_arch::Arch;
use falchion_arch::wgmma::Input;
use falchion_core::ElementType;
use falchion_gemm::internal::cost::{CARDS, Card, Constants, Correction};
use falchion_gemm::{Composed, Description, Error, GemmKernel, Plain, Plan, Problem, Split};
use falchion_runtime::{Device, SliceMut, Stream};
use falchion_threadblock::load::Tma;
use falchion_threadblock::tma_mainloop::Parts;
use falchion_warp::OperandTile;

use super::fitted;
use super::kernel::{ConvKernel, Entry, Way};
use super::options::Epilogue;
use super::shape::{Pass, Shape};
use crate::sliding::{Slide, SlidingFilter, SlidingImage};
use crate::{Filter, Geometry, Im2col, Sharers};

/// Where a workspace lies while a convolution is only planned.
pub(super) const NOWHERE: u64 = 256;

/// The capacity of Hopper's L2.
const L2_BYTES: f64 = (50 << 20) as f64;

/// The parts of a kernel that computes convolutions: [`Im2col`] and [`Filter`], or the [`Geometry`] as its `operands`. The trait
/// is sealed.
#[diagnostic::on_unimplemented(
    message = "this kernel computes no convolutions",
    note = "give its configuration `a: Im2col<_, U1>, b: Filter<_, U1>`, or `operands: Geometry`"
)]
pub trait ConvParts: Composed<Arguments = Geometry> + sealed::Sealed + 'static {}

mod sealed {
    pub trait Sealed {}
}

impl<P: Composed<Arguments = Geometry> + sealed::Sealed + 'static> ConvParts for P {}

impl sealed::Sealed for (Geometry,) {}

impl<M, A, B, OfA, OfB, Step, Tiles> sealed::Sealed
    for (M, Parts<Im2col<A, OfA>, Filter<B, OfB>, Step, Tiles>)
where
    B: OperandTile<Element: Input>,
    OfB: Sharers,
{
}

impl<M, A, B, OfB, Tiles> sealed::Sealed
    for (M, Parts<SlidingImage<A>, SlidingFilter<B, OfB>, Slide, Tiles>)
where
    B: OperandTile<Element: Input>,
    OfB: Sharers,
{
}

// The weight gradient reads dy as the matrix that it is.
impl<M, A, B, const OF_A: u32, OfB, Step, Tiles> sealed::Sealed
    for (M, Parts<Tma<A, OF_A>, Im2col<B, OfB>, Step, Tiles>)
where
    A: OperandTile<Major = falchion_arch::wgmma::MnMajor>,
{
}

/// The fitted correction of the cost of the `entry` with this name.
pub fn correction(entry: &str) -> Correction {
    Correction::listed(fitted::CORRECTIONS, entry)
}

/// A GEMM kernel as one for convolutions.
pub struct Implicit<P: 'static> {
    kernel: &'static GemmKernel<Plain, P>,
    is_mapped: bool,
}

impl<P> Implicit<P> {
    /// # Safety
    /// If it `is_mapped`, the kernel's output operation must have the map for its pass, and touch no matrix D.
    pub const unsafe fn new(kernel: &'static GemmKernel<Plain, P>, is_mapped: bool) -> Self {
        Self { kernel, is_mapped }
    }
}

impl<P: ConvParts> Entry for Implicit<P> {
    fn variants(
        &self,
        name: &dyn Fn(&Description) -> Option<String>,
    ) -> Vec<&'static dyn ConvKernel> {
        let kernels: &[_] = self.kernel.variants(name).leak();
        Vec::from_iter(
            kernels.iter().map(|kernel| &*Box::leak(Box::new(Self { kernel, ..*self })) as _),
        )
    }
}

impl<P: ConvParts> ConvKernel for Implicit<P> {
    fn name(&self) -> &'static str {
        self.kernel.description().name
    }

    fn types(&self) -> [ElementType; 3] {
        let Description { inputs: [a, b], output, .. } = *self.kernel.description();
        [a, b, output]
    }

    fn description(&self) -> Option<&'static Description> {
        Some(self.kernel.description())
    }

    fn arch(&self) -> Arch {
        self.kernel.description().resources.arch
    }

    fn check(&self, device: &Device) -> Result<(), Error> {
        self.kernel.check(device)
    }

    fn ways(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        device: &Device,
    ) -> Result<Vec<Way>, Error> {
        ways((self.kernel.description(), self.is_mapped), (shape, epilogue), device, &|it| {
            self.kernel.candidates(it, device)
        })
    }

    fn load(&self, shape: &Shape, epilogue: &Epilogue<'_>, device: &Device) -> Result<(), Error> {
        let lowered = shape.lower(self.kernel.description(), self.is_mapped, NOWHERE)?;
        // SAFETY: it is only planned.
        let problem = unsafe { lowered.problem(shape, epilogue) }?;
        device.load([self
            .kernel
            .module_for(&problem.checked_raw()?, &self.kernel.plan(&problem, device)?)])?;
        lowered.copies.load(device)
    }

    unsafe fn run(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        workspace: SliceMut<'_, u8>,
        stream: &Stream,
    ) -> Result<(), Error> {
        let multiply = |problem: Problem<'_>, geometry| self.kernel.run(problem, geometry, stream);
        // SAFETY: the conditions are the same.
        unsafe {
            run(
                (self.kernel.description(), self.is_mapped),
                (shape, epilogue),
                workspace,
                stream,
                &multiply,
            )
        }
    }
}

/// The ways in which a `kernel`, whose result `is_mapped` or not, can run a shape. `plans` are those for its product.
pub(super) fn ways(
    (kernel, is_mapped): (&'static Description, bool),
    (shape, epilogue): (&Shape, &Epilogue<'_>),
    device: &Device,
    plans: &dyn Fn(&Problem<'_>) -> Result<Vec<Plan>, Error>,
) -> Result<Vec<Way>, Error> {
    let lowered = shape.lower(kernel, is_mapped, NOWHERE)?;
    let way = |plan: Plan| {
        let demand = lowered.demand(shape, plan.demand());
        let cost = demand.nanoseconds(
            &Constants::FITTED,
            &CARDS[Card::index_for(device)],
            correction(kernel.entry),
        );
        let workspace_bytes = lowered.copies.bytes().saturating_add(plan.workspace_bytes());
        Way { split: plan.split(), workspace_bytes, cost, demand: Some(demand) }
    };
    // SAFETY: it is only planned.
    let mut plans = plans(&unsafe { lowered.problem(shape, epilogue) }?)?;
    // Stream-K's blocks are each at another place in the pixels, so they share none of those that L2 cannot hold.
    if shape.pass == Pass::WeightGradient
        && shape.split.is_none()
        && shape.x.bytes() + shape.y.bytes() > L2_BYTES
    {
        plans.retain(|plan| plan.split() != Split::Stream);
    }
    Ok(plans.into_iter().map(way).collect())
}

/// Queues the copies for a `kernel`, and has `multiply` queue its product.
///
/// # Safety
/// As for [`ConvKernel::run`]. `multiply` must run that kernel with the geometry.
pub(super) unsafe fn run(
    (kernel, is_mapped): (&'static Description, bool),
    (shape, epilogue): (&Shape, &Epilogue<'_>),
    workspace: SliceMut<'_, u8>,
    stream: &Stream,
    multiply: &dyn Fn(Problem<'_>, Geometry) -> Result<Plan, Error>,
) -> Result<(), Error> {
    let (lowered, len) =
        (shape.lower(kernel, is_mapped, workspace.as_slice().address())?, workspace.len());
    // SAFETY: the caller vouches for the memory, and the copies come first.
    let problem = unsafe {
        lowered.copies.run(stream)?;
        lowered.problem(shape, epilogue)?
    };
    multiply(problem.workspace(workspace.range(lowered.copies.bytes()..len)?), lowered.geometry)
        .map(drop)
}
