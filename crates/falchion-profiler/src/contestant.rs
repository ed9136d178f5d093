//! One of Falchion's ways to compute a problem.

use std::ptr;

use falchion::gemm::{self, GemmKernel, Plan, RawMatrix};
use falchion::{Activation, Handle, Split};

use crate::error::Result;
use crate::problem::{Epilogue, Problem};
use crate::sets::ALIGNMENT;

/// One of Falchion's ways to compute a problem. The default is the public call with its own choices.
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

    /// How it would run a checked `problem`. That needs no memory.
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

    /// A checked `problem` with its options. It must never run.
    pub(crate) fn call(self, problem: &Problem) -> gemm::Problem<'static> {
        let [a, b, d] = [0, 1, 2].map(|index| {
            let (element, extent) = (problem.stored_types()[index], problem.extents()[index]);
            let (nowhere, [_, ld]) = (ptr::without_provenance(ALIGNMENT), problem.lines()[index]);
            RawMatrix::new(element, nowhere, extent, problem.orders[index], ld)
        });
        // SAFETY: it is only planned.
        let call = unsafe { gemm::Problem::from_raw([a, b], None, d, 1) };
        let call = match problem.epilogue {
            Epilogue::None | Epilogue::Residual => call,
            Epilogue::BiasGelu => call.activation(Activation::FastGeluTanh),
            Epilogue::SwiGlu => call.gated(Activation::Silu),
            Epilogue::RowColumnScale => call.activation(Activation::Identity),
        };
        with_options!(call, problem, self)
    }
}

/// Gives a handle's call or a kernel's problem, which have the same methods, all but the epilogue.
macro_rules! with_options {
    ($call:expr, $problem:expr, $contestant:expr) => {{
        let mut call = $call.math($problem.math).batched($problem.batches, $problem.strides());
        call = call.alpha($problem.alpha);
        if let Some(beta) = $problem.addend_factor() {
            call = call.beta(beta);
        }
        if let Some(split) = $contestant.split {
            call = call.split(split);
        }
        call
    }};
}

pub(crate) use with_options;
