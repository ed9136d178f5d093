//! A device that is ready for contests.

use std::sync::Arc;

use falchion::gemm::{GemmKernel, Plan};
use falchion::runtime::{EmulatorOptions, RawKernel};
use falchion::{Arch, Device, Handle, Stream};

use crate::contest::Contest;
use crate::contestant::Contestant;
use crate::error::{Error, Result};
use crate::gpu::{Context, Peer};
use crate::options::Options;
use crate::problem::Problem;
use crate::vectors::Vectors;

/// The emulator's limits on one problem. The first is that of 2048³.
const MOST_EMULATED_OPERATIONS: f64 = (1u64 << 34) as f64;
const MOST_EMULATED_BYTES: u128 = 1 << 30;

/// A device that is ready for contests.
#[derive(Clone, Debug)]
pub struct Profiler {
    handle: Handle,
    stream: Arc<Stream>,
    /// `None` for the emulator.
    context: Option<Context>,
}

impl Profiler {
    /// A profiler for the GPU with this ordinal. Its primary context becomes the current one of this
    /// thread, and of each thread that starts a contest.
    pub fn cuda(ordinal: u32) -> Result<Self> {
        let device = Device::cuda(ordinal)?;
        let context = Context::new(ordinal)?;
        context.make_current()?;
        Self::new(&device, Some(context))
    }

    /// A profiler for the emulator, which verifies results but times nothing.
    pub fn emulator() -> Result<Self> {
        Self::new(&Device::emulator(), None)
    }

    /// A profiler for an emulator with these `options`, which plans as a GPU with its properties does.
    pub fn emulated(options: EmulatorOptions) -> Result<Self> {
        Self::new(&Device::emulator_with(options), None)
    }

    fn new(device: &Device, context: Option<Context>) -> Result<Self> {
        Ok(Self {
            handle: Handle::new(device)?.compiling_ahead(false),
            stream: device.new_stream()?.into(),
            context,
        })
    }

    /// Makes the profiler choose no kernel of a newer architecture than `arch`.
    #[must_use]
    pub fn up_to(self, arch: Arch) -> Self {
        Self { handle: self.handle.up_to(arch), ..self }
    }

    /// The device that contests run on.
    pub fn device(&self) -> &Device {
        self.handle.device()
    }

    /// The handle whose choices are measured.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// The stream that all work is queued on.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The version of cuBLASLt, such as `13.1.0`, or why it cannot enter a contest.
    pub fn cublas_version(&self) -> Result<String> {
        self.context.as_ref().ok_or(Error::NoGpu).and_then(|_| Peer::version())
    }

    /// Says why `contestant` could not enter a contest for `problem`, if so. It allocates nothing.
    ///
    /// With [`Error::InvalidProblem`], no other contestant could either.
    pub fn check(&self, problem: &Problem, contestant: Contestant) -> Result<()> {
        self.check_limits(problem)?;
        self.check_plan(problem, contestant)
    }

    /// Does what [`check`](Self::check) does for a problem that will not run, and so may be too large
    /// to emulate.
    #[doc(alias = "dry_run")]
    pub fn check_plan(&self, problem: &Problem, contestant: Contestant) -> Result<()> {
        problem.check()?;
        contestant.plan(problem, &self.handle).map(drop)
    }

    /// The kernels that can run `problem`, as its handle [ranks](Handle::rank) them. It allocates nothing.
    pub fn rank(&self, problem: &Problem) -> Result<Vec<(&'static GemmKernel, Plan)>> {
        problem.check()?;
        Ok(self.handle.rank(&Contestant::default().call(problem))?)
    }

    /// Each way to run `problem` that the handle weighs: every kernel, with each of its splits.
    #[doc(hidden)]
    pub fn candidates(&self, problem: &Problem) -> Result<Vec<(&'static GemmKernel, Plan)>> {
        problem.check()?;
        self.candidates_for(&Contestant::default().call(problem))
    }

    /// As [`candidates`](Self::candidates), for one of the library's problems.
    #[doc(hidden)]
    pub fn candidates_for(
        &self,
        call: &falchion::gemm::Problem<'_>,
    ) -> Result<Vec<(&'static GemmKernel, Plan)>> {
        let mut all = Vec::new();
        for (kernel, _) in self.handle.rank(call)? {
            all.extend(kernel.candidates(call, self.device())?.into_iter().map(|it| (kernel, it)));
        }
        Ok(all)
    }

    /// The forms in which these [`candidates`](Self::candidates) run `problem`.
    #[doc(hidden)]
    pub fn modules(
        &self,
        problem: &Problem,
        candidates: &[(&GemmKernel, Plan)],
    ) -> Result<Vec<RawKernel>> {
        let vectors = Vectors::new(&self.stream, problem)?;
        let call =
            vectors.give_to(Contestant::default().call(problem), &self.stream)?.checked_raw()?;
        Ok(candidates.iter().map(|(kernel, plan)| kernel.module_for(&call, plan)).collect())
    }

    /// Allocates and fills the matrices of `problem`.
    pub fn contest(&self, problem: Problem, options: Options) -> Result<Contest<'_>> {
        self.check_limits(&problem)?;
        self.context.iter().try_for_each(Context::make_current)?;
        Contest::new(self, problem, options.timed(options.is_timed && self.context.is_some()))
    }

    fn check_limits(&self, problem: &Problem) -> Result<()> {
        problem.check()?;
        self.check_emulated(problem.operations(), problem.bytes().iter().sum())
    }

    /// Refuses a problem of so many `operations` and `bytes`, if the device is the emulator and that is too much.
    pub(crate) fn check_emulated(&self, operations: f64, bytes: u128) -> Result<()> {
        let is_large = operations > MOST_EMULATED_OPERATIONS || bytes > MOST_EMULATED_BYTES;
        if is_large && self.context.is_none() {
            let limit = "the emulator takes the work of 2048×2048×2048 at most, and 1 GiB";
            return Err(Error::InvalidProblem(format!("it needs a GPU: {limit}")));
        }
        Ok(())
    }
}
