//! The host's handle to a GEMM kernel.

use std::fmt;

use falchion_arch::Kernel;
use falchion_runtime::{Device, Stream};

use super::prepare::Prepare;
use super::problem::RawProblem;
use super::{Description, Error, Plan, Problem};

/// A kernel, whatever its types. [`gemm_kernel!`](crate::gemm_kernel) declares one.
pub struct GemmKernel {
    description: Description,
    kernel: &'static dyn Launch,
}

trait Launch: Sync {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()>;

    /// # Safety
    /// As for [`Prepare::prepare`], on this stream.
    unsafe fn launch(&self, problem: &RawProblem, stream: &Stream) -> Result<(), Error>;
}

impl<P: Prepare> Launch for Kernel<P> {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()> {
        Kernel::check(self, device)
    }

    unsafe fn launch(&self, problem: &RawProblem, stream: &Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the problem, which is all that the parameters point to.
        unsafe {
            let (params, blocks) = P::prepare(problem, self, stream.device())?;
            Ok(Kernel::launch(self, stream, [blocks, 1, 1], &params)?)
        }
    }
}

impl GemmKernel {
    #[doc(hidden)]
    pub const fn new<P: Prepare>(kernel: &'static Kernel<P>) -> Self {
        Self { description: Description { name: kernel.name(), ..P::DESCRIPTION }, kernel }
    }

    /// What it was built from.
    pub const fn description(&self) -> &Description {
        &self.description
    }

    /// Says why it cannot run on `device`, if it cannot.
    pub fn check(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernel.check(device)?)
    }

    /// How it would run `problem`, or why it cannot. Orders and alignments are never the reason.
    pub fn plan(&'static self, problem: &Problem<'_>) -> Result<Plan, Error> {
        Plan::new(&self.description, &problem.raw()?).ok_or(Error::Unsuited(&self.description))
    }

    /// Checks `problem` and queues it on `stream`, without waiting.
    ///
    /// It allocates only if the [plan](Self::plan) repacks, and then in stream order.
    pub fn run(&'static self, mut problem: Problem<'_>, stream: &Stream) -> Result<Plan, Error> {
        let (plan, raw) = (self.plan(&problem)?, problem.raw()?);
        self.check(stream.device())?;
        problem.claim(stream)?;
        if raw.size.m > 0 && raw.size.n > 0 {
            let scratch = stream.scratch(plan.scratch_bytes())?;
            // SAFETY: the matrices were just claimed for this stream, and the scratch is freed after
            // the launch in its order.
            unsafe {
                let native = plan.make_native(raw, scratch.device_ptr(), stream)?;
                self.kernel.launch(&native, stream)?;
            }
        }
        Ok(plan)
    }
}

impl fmt::Debug for GemmKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}
