//! The call that picks a kernel.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::sync::Arc;

use falchion_arch::Arch;
use falchion_core::Stored;
use falchion_gemm::{Error, GemmKernel, Kind, Math, Operand, Plan, Problem, Scalar};
use falchion_runtime::{self as runtime, Device, MatrixView, MatrixViewMut, Stream};

/// Runs GEMMs on one device, each with a kernel from the catalogue. Threads may share it.
#[derive(Clone, Debug)]
pub struct Handle {
    device: Device,
    /// Those that the device has the instructions and the shared memory for.
    kernels: Arc<[&'static GemmKernel]>,
    newest: Option<Arch>,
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
        Ok(Self { device: device.clone(), kernels, newest: None })
    }

    /// The same handle, but using no kernel of a newer generation than `arch`.
    #[must_use]
    pub fn up_to(self, arch: Arch) -> Self {
        Self { newest: Some(arch), ..self }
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

    /// The kernel that it picks for `problem`.
    ///
    /// That is the matrix-vector kernel if one fits, and otherwise one of the newest generation.
    /// Among those it is the one that needs the least repacking.
    pub fn choose(&self, problem: &Problem<'_>) -> Result<&'static GemmKernel, Error> {
        problem.check()?;
        let plans = self.kernels().filter_map(|kernel| Some((kernel, kernel.plan(problem).ok()?)));
        let best = plans.min_by_key(|(kernel, plan)| {
            let is_general = kernel.description().kind != Kind::MatrixVector;
            (is_general, Reverse(arch(kernel)), plan.is_widened(), plan.scratch_bytes())
        });
        let (kernel, _) = best.ok_or_else(|| {
            let capability =
                self.newest.map_or(u32::MAX, Arch::capability).min(self.device.capability());
            Error::Unsupported(format!("for {} on sm_{capability} in this build", problem.types()))
        })?;
        Ok(kernel)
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

fn arch(kernel: &GemmKernel) -> Arch {
    kernel.description().resources.arch
}

impl<'a, T: Stored> Gemm<'a, T> {
    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: impl Into<Scalar>) -> Self {
        Self { problem: self.problem.alpha(alpha), ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: impl Into<Scalar>) -> Self {
        Self { problem: self.problem.beta(beta), ..self }
    }

    /// Adds a matrix to the product. Without it, C is what D holds before.
    pub fn c(self, c: MatrixView<'a, T>) -> Self {
        Self { problem: self.problem.c(c), ..self }
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(self, a: bool, b: bool) -> Self {
        Self { problem: self.problem.conjugate(a, b), ..self }
    }

    /// Chooses other arithmetic than the standard one, such as [`Math::Tf32`].
    pub fn math(self, math: Math) -> Self {
        Self { problem: self.problem.math(math), ..self }
    }

    /// Uses the catalogue's kernel of this name, and repacks the inputs if it needs that.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Picks a kernel and queues it on `stream`.
    ///
    /// It does not wait, except that the driver compiles a kernel on its first use. It allocates only
    /// to repack an input, and then in stream order.
    pub fn run(self, stream: &Stream) -> Result<Launched, Error> {
        let Self { handle, problem, kernel, .. } = self;
        if *stream.device() != handle.device {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        let kernel = kernel.map_or_else(|| handle.choose(&problem), |name| handle.find(name))?;
        let size = problem.size()?;
        let name = (size.m > 0 && size.n > 0).then_some(kernel.description().name);
        Ok(Launched { kernel: name, plan: kernel.run(problem, stream)? })
    }
}

impl Launched {
    /// The kernel's name, or `None` if D is empty and nothing had to run.
    pub fn kernel(&self) -> Option<&'static str> {
        self.kernel
    }

    /// Whether A or B was first copied into the form that the kernel takes.
    pub fn repacked(&self, operand: Operand) -> bool {
        self.plan.repacks(operand)
    }
}
