//! One of Falchion's ways to compute a problem.

use std::ffi::c_void;
use std::ptr;

use falchion::gemm::{self, GemmKernel, Plan, RawMatrix};
use falchion::{Activation, Handle, Split};

use crate::error::Result;
use crate::problem::{Epilogue, Problem};
use crate::profiler::Profiler;
use crate::sets::ALIGNMENT;

/// One of Falchion's ways to compute a problem. The default leaves all choices to the handle.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Contestant {
    pub(crate) kernel: Option<&'static GemmKernel>,
    pub(crate) split: Option<Split>,
}

impl Contestant {
    /// Uses this kernel, which may be the catalogue's or your own.
    pub fn kernel(self, kernel: &'static GemmKernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Cuts K in this way, instead of the one that is expected to be fastest.
    pub fn split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    /// The kernel and the plan for a checked `problem`. Planning needs no memory.
    pub(crate) fn plan(
        self,
        problem: &Problem,
        handle: &Handle,
    ) -> Result<(&'static GemmKernel, Plan)> {
        let call = self.call(problem);
        let Some(kernel) = self.kernel else { return Ok(handle.choose(&call)?) };
        kernel.check(handle.device())?;
        Ok((kernel, kernel.plan(&call, handle.device())?))
    }

    /// Queues a `call` that came from [`call_at`](Self::call_at).
    pub(crate) fn run(self, call: gemm::Problem<'_>, profiler: &Profiler) -> Result<()> {
        match self.kernel {
            Some(kernel) => kernel.run(call, profiler.stream())?,
            None => {
                let (kernel, plan) = profiler.handle().choose(&call)?;
                kernel.run(call.split(plan.split()), profiler.stream())?
            }
        };
        Ok(())
    }

    /// A checked `problem` with its options, but with no memory. It must never run.
    pub(crate) fn call(self, problem: &Problem) -> gemm::Problem<'static> {
        // SAFETY: it is only planned.
        unsafe { self.call_at(problem, [ptr::without_provenance(ALIGNMENT); 3]) }
    }

    /// A checked `problem` whose A, B and D have these `starts`, with all its options but the vectors.
    ///
    /// # Safety
    /// If the call runs, all batches of the matrices must be as [`gemm::Problem::from_raw`] asks.
    pub(crate) unsafe fn call_at<'a>(
        self,
        problem: &Problem,
        starts: [*const c_void; 3],
    ) -> gemm::Problem<'a> {
        let [a, b, d] = [0, 1, 2].map(|index| {
            let (element, extent) = (problem.stored_types()[index], problem.extents()[index]);
            let [_, ld] = problem.lines()[index];
            RawMatrix::new(element, starts[index], extent, problem.orders[index], ld)
        });
        // SAFETY: the caller vouches for the matrices.
        let call = unsafe { gemm::Problem::from_raw([a, b], None, d, 1) };
        let mut call = match problem.epilogue {
            Epilogue::None | Epilogue::Residual => call,
            Epilogue::BiasGelu => call.activation(Activation::FastGeluTanh),
            Epilogue::SwiGlu => call.gated(Activation::Silu),
            Epilogue::BiasRelu => call.activation(Activation::Relu),
            Epilogue::Bias | Epilogue::RowColumnScale => call.activation(Activation::Identity),
        };
        call = call.math(problem.math).batched(problem.batches, problem.strides());
        call = call.alpha(problem.alpha);
        call = problem.addend_factor().into_iter().fold(call, gemm::Problem::beta);
        self.split.into_iter().fold(call, gemm::Problem::split)
    }
}
