//! Turning a problem into the parameters of a kernel.

mod clustered;
mod compact;
mod interleaved;
mod matrix_vector;
mod output;
mod parts;
mod synchronous;
mod tiny;
mod warp_specialized;

use falchion_epilogue::internal::Slots;
use falchion_packed::GlobalWeight;
use falchion_repack::PlacedSplit;
use falchion_runtime::Device;
use falchion_threadblock::scheduler::Schedule;

pub use self::output::BindMap;
pub(super) use self::output::FromJob;
use super::checks::RawProblem;
use super::cost::Model;
use super::forms::Known;
use super::layer::LayerOptions;
use super::sides::Sides;
use super::{Description, Error, Kind, RawMatrix};
use crate::algorithm::Algorithm;
use crate::matrices::{Input, Inputs, Outputs, Starts};
use crate::split_k::{Combiner, Partials};

/// A kernel that the host can launch on a [`Problem`](super::Problem).
#[diagnostic::on_unimplemented(
    message = "this kernel cannot be launched on a `Problem`",
    note = "the output operation must be a `Fusion`, or a ready one with the product's `Sum`"
)]
pub trait Prepare: Algorithm {
    /// The second parameter of the kernel's [handle](super::GemmKernel).
    type Parts;

    /// The kernel's description, still without its name.
    const DESCRIPTION: Description;
    /// The cost model that predicts the kernel's time.
    const MODEL: &dyn Model;
    /// Whether the kernel waits for the stream's previous kernel itself, so that its launch may be dependent.
    const IS_DEPENDENT: bool = false;

    /// The parameters, and the number of clusters to launch if there is no limit.
    ///
    /// # Safety
    /// `job` must be as a [`Plan`](super::Plan) for this kernel leaves it, with D not empty, and its
    /// memory must be valid in the launch.
    unsafe fn prepare(job: &Job, device: &Device) -> Result<(Self, u32), Error>;

    /// The blocks in each cluster of the launch.
    fn cluster_blocks(job: &Job) -> u32 {
        job.kernel.patch_blocks()
    }

    /// Turns these into the parameters of the launch that adds up the slices of K.
    fn combine_now(&mut self) {}
}

/// The description of the kernel that has this name.
#[track_caller]
pub const fn describe<P: Prepare>(name: &'static str) -> Description {
    assert!(
        !matches!(P::DESCRIPTION.kind, Kind::WarpSpecialized) || P::DESCRIPTION.output.bits() <= 32,
        "the persistent kernel writes elements of 8, 16 or 32 bits: use `kernel: Compact`"
    );
    Description { name, entry: name, ..P::DESCRIPTION }
}

/// A problem in the form that its kernel takes, and the rest of its launch.
pub struct Job<'a> {
    /// The kernel variant that runs the problem.
    pub(super) kernel: &'static Description,
    /// The form in which it is loaded.
    pub(super) known: Known,
    pub(super) problem: RawProblem,
    /// Whether `problem` is the transpose of what the caller gave.
    pub(super) is_transposed: bool,
    pub(super) layer: Option<&'a LayerOptions<'a>>,
    pub(super) sides: &'a Sides<'a>,
    /// The indices of the rows of A, for a kernel that reads them itself.
    pub(super) indices: *const u32,
    /// Where the split `f32` operands lie, for a kernel that takes those.
    pub(super) split: Option<PlacedSplit>,
    /// The kernel's fusion, or null if it has none.
    pub(super) fusion: *const (),
    /// The kernel's [`Arguments`](crate::Arguments), or a `()`.
    pub(super) arguments: *const (),
    pub(super) schedule: Option<Schedule>,
    pub(super) combiner: Combiner,
    pub(super) arrivals: *mut u32,
    pub(super) slots: *mut u8,
    /// The slots of the fusion's reductions.
    pub(super) reduced: Slots,
    pub(super) resident_clusters: u32,
}

impl Job<'_> {
    /// The arguments that the kernel was run with.
    ///
    /// # Safety
    /// They must have this type.
    unsafe fn arguments<A>(&self) -> &A {
        // SAFETY: a job's arguments outlive it.
        unsafe { &*self.arguments.cast() }
    }

    fn schedule(&self) -> Schedule {
        self.schedule.expect("the plan of a kernel with tiles has a schedule")
    }

    /// The slices of K that each tile has.
    fn slices(&self) -> u32 {
        self.schedule().pieces().map_or(1, |pieces| pieces.most)
    }

    /// A and B for a synchronous mainloop.
    fn inputs(&self) -> Inputs {
        let (lines, size) = (self.problem.lines(self.kernel), self.problem.size);
        // Inputs that are not read may lie anyhow, but even a copy of no bytes needs an aligned address.
        let nowhere = Starts { base: std::ptr::null(), stride_bytes: 0, is_indirect: false };
        let starts = lines.map(|lines| if size.k > 0 { lines.starts() } else { nowhere });
        let ld = |lines: RawMatrix| {
            lines.ld().filter(|_| size.k > 0).unwrap_or(0) * lines.element.unit_elements()
        };
        let shapes = self.problem.groups.map_or(0, |groups| groups.address) as _;
        Inputs {
            starts,
            lds: lines.map(|lines| ld(lines) as u64),
            size,
            weight: self.weight(),
            shapes,
        }
    }

    /// B, or an empty weight if that is a matrix.
    fn weight(&self) -> GlobalWeight {
        let Starts { base, stride_bytes, .. } = self.problem.inputs[1].starts();
        // SAFETY: a job's weight has been checked and claimed, and its kernel is loaded for that format.
        self.problem
            .weight
            .map_or(GlobalWeight::EMPTY, |it| unsafe { it.global(base, stride_bytes) })
    }

    fn partials<Sum>(&self) -> Partials<Sum> {
        Partials { slots: self.slots.cast(), arrivals: self.arrivals, combiner: self.combiner }
    }

    /// # Safety
    /// As for [`Prepare::prepare`], for a kernel whose output operation is `Op`.
    unsafe fn outputs<Op: FromJob>(&self) -> Outputs<Op> {
        let RawProblem { c, d, size, .. } = self.problem;
        // SAFETY: the conditions are the same.
        let op = unsafe { Op::from_job(self) };
        let ld = d.ld().expect("a plan leaves D row-major");
        Outputs { c: c.starts(), d: d.starts(), c_strides: c.strides, ld, extent: size.mn(), op }
    }
}

impl RawMatrix {
    fn input(&self) -> Input {
        Input { starts: self.starts(), strides: self.strides, is_conjugated: self.is_conjugated }
    }
}
