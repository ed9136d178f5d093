//! The call that picks a kernel.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::sync::Arc;

use falchion_arch::Arch;
use falchion_core::{GemmCoord, Stored};
use falchion_epilogue::Activation;
use falchion_gemm::{
    BatchStrides, Description, Error, GemmKernel, Kind, Math, Operand, OutputKind, Plan, Problem,
    Scalar, Split,
};
use falchion_runtime::{
    self as runtime, Device, MatrixView, MatrixViewMut, Slice, SliceMut, Stream,
};

use crate::recent::Recent;

/// Up to these m, n and k, a thread for each element of D beats a block for each product.
const TINY_SIDE: u32 = 12;
const TINY_DEPTH: u32 = 64;

/// Runs GEMMs on one device, each with a kernel from the catalogue. Threads may share it.
#[derive(Clone, Debug)]
pub struct Handle {
    device: Device,
    /// Those that the device has the instructions and the shared memory for.
    kernels: Arc<[&'static GemmKernel]>,
    newest: Option<Arch>,
    recent: Arc<Recent>,
}

/// D = α·A·B + β·C, ready to run, where C and D hold `T`.
///
/// As in BLAS, C is not read when β is 0, nor A and B when α is 0.
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Gemm<'a, T> {
    handle: &'a Handle,
    problem: Problem<'a>,
    kernel: Option<&'a str>,
    output: PhantomData<T>,
}

/// What a call queued.
#[derive(Clone, Copy, Debug)]
pub struct Launched {
    kernel: Option<&'static str>,
    plan: Plan,
}

impl Handle {
    /// A handle for `device`, or an error if no kernel of the catalogue can run on it.
    pub fn new(device: &Device) -> Result<Self, Error> {
        let runs = |kernel: &&GemmKernel| kernel.check(device).is_ok();
        let kernels: Arc<[_]> = falchion_kernels::catalogue().filter(runs).collect();
        if kernels.is_empty() {
            let oldest = falchion_kernels::catalogue().min_by_key(|kernel| arch(kernel));
            oldest.map_or(Ok(()), |kernel| kernel.check(device))?;
            return Err(Error::Unsupported("at all: turn on the feature of a type".to_owned()));
        }
        Ok(Self { device: device.clone(), kernels, newest: None, recent: Arc::default() })
    }

    /// The same handle, but using no kernel of a newer generation than `arch`.
    #[must_use]
    pub fn up_to(self, arch: Arch) -> Self {
        Self { newest: Some(arch), recent: Arc::default(), ..self }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernels that it chooses from.
    pub fn kernels(&self) -> impl Iterator<Item = &'static GemmKernel> {
        self.kernels.iter().copied().filter(|kernel| self.allows(kernel))
    }

    /// D = A·B. Each matrix may be row-major or column-major, with any leading dimension.
    pub fn gemm<'a, A: Stored, B: Stored, D: Stored>(
        &'a self,
        a: MatrixView<'a, A>,
        b: MatrixView<'a, B>,
        d: MatrixViewMut<'a, D>,
    ) -> Gemm<'a, D> {
        Gemm { handle: self, problem: Problem::new(a, b, d), kernel: None, output: PhantomData }
    }

    /// The kernel that it picks for `problem`, and how that would run it.
    ///
    /// Tiny products get the kernel made for them, and so do vectors unless a compact one is expected to
    /// be faster. Other problems get one of the newest generation, and among those the one that is
    /// expected to be fastest. A kernel for layers runs a plain product only if no other can.
    pub fn choose(&self, problem: &Problem<'_>) -> Result<(&'static GemmKernel, Plan), Error> {
        self.rank(problem).map(|ranking| ranking[0])
    }

    /// Each kernel that can run `problem` with its plan, in the order in which it would
    /// [choose](Self::choose) them. There is at least one.
    pub fn rank(&self, problem: &Problem<'_>) -> Result<Vec<(&'static GemmKernel, Plan)>, Error> {
        let (size, mut refusal) = (problem.size()?, None);
        let plans = GemmKernel::plans(self.kernels(), problem, &self.device)?;
        let mut plans = Vec::from_iter(plans.filter_map(|(kernel, plan)| match plan {
            Err(Error::Unsuited { .. }) => None,
            plan => Some((kernel, plan.map_err(|error| refusal = Some(error)).ok()?)),
        }));
        plans.sort_by_cached_key(|(kernel, plan)| preference(size, kernel.description(), plan));
        match plans.is_empty() {
            true => Err(refusal.unwrap_or_else(|| self.lacks(problem))),
            false => Ok(plans),
        }
    }

    /// The same handle, with only the catalogue's kernel of this name.
    pub(crate) fn only(&self, name: &str) -> Result<Self, Error> {
        let kernel = self.find(name)?;
        kernel.check(&self.device)?;
        Ok(self.with_kernels([kernel].into()))
    }

    /// The same handle, with only those kernels that cut D into tiles.
    pub(crate) fn tiled(&self) -> Self {
        let kernels = self.kernels().filter(|kernel| kernel.description().layouts.is_some());
        self.with_kernels(kernels.collect())
    }

    fn with_kernels(&self, kernels: Arc<[&'static GemmKernel]>) -> Self {
        Self { kernels, recent: Arc::default(), ..self.clone() }
    }

    fn lacks(&self, problem: &Problem<'_>) -> Error {
        let capability =
            self.newest.map_or(u32::MAX, Arch::capability).min(self.device.capability());
        Error::Unsupported(format!("for {} on sm_{capability} in this build", problem.types()))
    }

    fn find(&self, name: &str) -> Result<&'static GemmKernel, Error> {
        match (falchion_kernels::find(name), self.newest) {
            (None, _) if falchion_kernels::descriptions().any(|kernel| kernel.name == name) => {
                Err(Error::Unsupported(format!(
                    "named {name:?} for plain matrices: that one takes interleaved ones"
                )))
            }
            (None, _) => Err(Error::Unsupported(format!("named {name:?}"))),
            (Some(kernel), Some(newest)) if !self.allows(kernel) => {
                Err(Error::Unsupported(format!("named {name:?} up to {newest}")))
            }
            (Some(kernel), _) => Ok(kernel),
        }
    }

    fn allows(&self, kernel: &GemmKernel) -> bool {
        self.newest.is_none_or(|newest| arch(kernel) <= newest)
    }
}

/// The least is the best.
fn preference(size: GemmCoord, kernel: &Description, plan: &Plan) -> impl Ord + use<> {
    let is_tiny = size.m.max(size.n) <= TINY_SIDE && size.k <= TINY_DEPTH;
    let (fitness, generation) = match kernel.kind {
        Kind::Tiny if is_tiny => (2, None),
        Kind::MatrixVector => (1, None),
        Kind::Compact if size.m.min(size.n) == 1 => (1, None),
        Kind::Tiny => (-1, None),
        _ => (0, Some(kernel.resources.arch)),
    };
    let is_layer = kernel.output_kind == OutputKind::Layer;
    let price = (plan.cost() as u64, plan.workspace_bytes());
    (is_layer, Reverse(fitness), Reverse(generation), plan.is_widened(), price)
}

fn arch(kernel: &GemmKernel) -> Arch {
    kernel.description().resources.arch
}

impl<'a, T: Stored> Gemm<'a, T> {
    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: impl Into<Scalar<'a>>) -> Self {
        Self { problem: self.problem.alpha(alpha), ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: impl Into<Scalar<'a>>) -> Self {
        Self { problem: self.problem.beta(beta), ..self }
    }

    /// Adds a matrix to the product. Without it, C is what D holds before.
    pub fn c(self, c: MatrixView<'a, T>) -> Self {
        Self { problem: self.problem.c(c), ..self }
    }

    crate::layer::layer_options!();

    /// Makes column j of D activation(column 2j)·(column 2j + 1), as [`Problem::gated`] says.
    pub fn gated(self, activation: Activation) -> Self {
        Self { problem: self.problem.gated(activation), ..self }
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(self, a: bool, b: bool) -> Self {
        Self { problem: self.problem.conjugate(a, b), ..self }
    }

    /// Chooses other arithmetic than the standard one, such as [`Math::Tf32`].
    pub fn math(self, math: Math) -> Self {
        Self { problem: self.problem.math(math), ..self }
    }

    /// Computes `count` products, as [`Problem::batched`] says.
    pub fn batched(self, count: usize, strides: BatchStrides) -> Self {
        Self { problem: self.problem.batched(count, strides), ..self }
    }

    /// Gives each group of rows its own B, as [`Problem::grouped`] says.
    pub fn grouped(self, sizes: Slice<'a, u32>, b_stride: usize) -> Self {
        Self { problem: self.problem.grouped(sizes, b_stride), ..self }
    }

    /// Cuts K in this way, instead of the one that is expected to be fastest.
    pub fn split(self, split: Split) -> Self {
        Self { problem: self.problem.split(split), ..self }
    }

    /// Lends it memory, so that it allocates none. [`Handle::choose`] says how much it needs.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { problem: self.problem.workspace(workspace), ..self }
    }

    /// Uses the catalogue's kernel of this name, and repacks the inputs if it needs that.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Picks a kernel and queues it on `stream`.
    ///
    /// It does not wait, except that the driver compiles a kernel on its first use. It allocates only
    /// to repack an input or to split K, and then in stream order.
    pub fn run(self, stream: &Stream) -> Result<Launched, Error> {
        let Self { handle, problem, kernel, .. } = self;
        if *stream.device() != handle.device {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        let (kernel, problem) = match kernel {
            Some(name) => (handle.find(name)?, problem),
            None => {
                let choose =
                    || handle.choose(&problem).map(|(kernel, plan)| (kernel, plan.split()));
                let (kernel, split) = handle.recent.get_or(problem.signature()?, choose)?;
                (kernel, problem.split(split))
            }
        };
        Launched::run(kernel, problem, stream)
    }
}

impl Launched {
    pub(crate) fn run(
        kernel: &'static GemmKernel,
        problem: Problem<'_>,
        stream: &Stream,
    ) -> Result<Self, Error> {
        let plan = kernel.run(problem, stream)?;
        Ok(Self { kernel: (!plan.is_empty()).then_some(kernel.description().name), plan })
    }

    /// The kernel's name, or `None` if D is empty and nothing had to run.
    pub fn kernel(&self) -> Option<&'static str> {
        self.kernel
    }

    /// How K was cut.
    pub fn split(&self) -> Split {
        self.plan.split()
    }

    /// Whether A or B was first copied into the form that the kernel takes.
    pub fn repacked(&self, operand: Operand) -> bool {
        self.plan.repacks(operand)
    }
}
