//! One run of a plan.

use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use falchion_core::{Stored, e4m3};
use falchion_epilogue::fusion::MatrixMut;
use falchion_gemm::{BatchStrides, Error, Operand, Problem};
use falchion_runtime::{self as runtime, Buffer, Device, Slice, SliceMut, Stream};

use super::members::Members;
use super::routes::Route;
use crate::Launched;

/// D = α·A·B + β·C by a [`ShapePlan`](super::ShapePlan), ready to run, where C and D hold `T`.
///
/// As in BLAS, C is not read when β is 0, nor A and B when α is 0. Fused linear options need a plan
/// that was made [for them](super::ShapePlanBuilder::layer).
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct PlannedGemm<'a, T> {
    pub(super) device: &'a Device,
    /// The route and the batches or groups that the plan has for this m, unless the matrices are not the plan's.
    pub(super) planned: Result<(&'a Route, Members), Error>,
    pub(super) members: Members,
    pub(super) problem: Problem<'a>,
    pub(super) workspace_bytes: usize,
    pub(super) own: Option<&'a Mutex<Buffer<u8>>>,
    pub(super) lent: Option<SliceMut<'a, u8>>,
    pub(super) output: PhantomData<T>,
}

impl<'a, T: Stored> PlannedGemm<'a, T> {
    crate::options::shared_options!();

    /// As [`Gemm::batched`](crate::Gemm::batched). The `count` and the `strides` are as
    /// [planned](super::ShapePlanBuilder::batched), but C may have any.
    pub fn batched(self, count: usize, strides: BatchStrides) -> Self {
        let members = Members::batches(count, strides);
        Self { problem: self.problem.batched(count, strides), members, ..self }
    }

    /// As [`Gemm::grouped`](crate::Gemm::grouped). The number of `sizes` and the stride are as
    /// [planned](super::ShapePlanBuilder::grouped).
    pub fn grouped(self, sizes: Slice<'a, u32>, b_stride: usize) -> Self {
        let members = Members::groups(sizes.len(), b_stride);
        Self { problem: self.problem.grouped(sizes, b_stride), members, ..self }
    }

    /// Uses this memory in place of the plan's own. Whatever m is, it needs the plan's
    /// [`workspace_bytes`](super::ShapePlan::workspace_bytes), aligned to 16. It may hold anything.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { lent: Some(workspace), ..self }
    }

    /// Queues the product on `stream`, or says how it differs from what was planned.
    pub fn run(self, stream: &Stream) -> Result<Launched, Error> {
        let (Route { choice, workspace_bytes, .. }, planned) = self.planned?;
        self.members.check(planned)?;
        if stream.device() != self.device {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        // A workspace that is too small for some m is refused for all, so that it is noticed early.
        let has = match (&self.lent, self.own) {
            (Some(lent), _) => lent.len(),
            (None, Some(_)) => self.workspace_bytes,
            (None, None) => 0,
        };
        if has < self.workspace_bytes {
            return Err(Error::too_short(Operand::Workspace, has, self.workspace_bytes));
        }
        let mut locked;
        let workspace = match (self.lent, self.own) {
            (Some(lent), _) => lent,
            (None, Some(own)) if *workspace_bytes > 0 => {
                locked = own.lock().unwrap_or_else(PoisonError::into_inner);
                locked.as_mut_slice()
            }
            // SAFETY: it has no bytes. A problem that is lent even this never allocates.
            _ => unsafe { SliceMut::from_raw(ptr::dangling_mut(), 0) },
        };
        Launched::run(choice.kernel, choice.impose(self.problem).workspace(workspace), stream)
    }
}

impl<'a> PlannedGemm<'a, e4m3> {
    /// As [`Gemm::d_scales`](crate::Gemm::d_scales).
    pub fn d_scales(self, scales: impl Into<MatrixMut<'a, f32>>) -> PlannedGemm<'a, f32> {
        let Self { device, planned, members, problem, workspace_bytes, own, lent, .. } = self;
        let problem = problem.d_scales(scales);
        PlannedGemm {
            device,
            planned,
            members,
            problem,
            workspace_bytes,
            own,
            lent,
            output: PhantomData,
        }
    }
}
