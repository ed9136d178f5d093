//! The host's handle to a GEMM kernel.

use std::marker::PhantomData;
use std::{fmt, ptr};

use falchion_arch::Kernel;
use falchion_epilogue::fusion::Fusion;
use falchion_epilogue::internal::Fused;
use falchion_runtime::{Device, SliceMut, Stream};

use super::checks::RawProblem;
use super::prepare::{Job, Prepare};
use super::{Description, Error, Operand, OutputKind, Plan, Problem, Split, extras};
use crate::Plain;
use crate::split_k::Combiner;

/// A kernel, whatever its types. [`gemm_kernel!`](crate::gemm_kernel) declares one.
///
/// `F` is the [`Fusion`] that each of its runs takes, if it was declared with one.
pub struct GemmKernel<F = Plain> {
    description: &'static Description,
    kernel: &'static dyn Launch,
    /// Covariant, so that a static for `F<'static>` runs with shorter borrows.
    fusion: PhantomData<fn() -> F>,
}

trait Launch: Sync {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()>;
    fn resident_clusters(&self, device: &Device) -> falchion_runtime::Result<u32>;

    /// # Safety
    /// As for [`Prepare::prepare`], on this stream.
    unsafe fn launch(&self, job: &Job, stream: &Stream) -> Result<(), Error>;
}

impl<P: Prepare> Launch for Kernel<P> {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()> {
        Kernel::check(self, device)
    }

    fn resident_clusters(&self, device: &Device) -> falchion_runtime::Result<u32> {
        Kernel::resident_clusters(self, device)
    }

    unsafe fn launch(&self, job: &Job, stream: &Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the job, which is all that the parameters point to. Hopper's
        // kernel waits for the previous one.
        unsafe {
            let (mut params, clusters) = P::prepare(job, stream.device())?;
            let cluster = P::cluster_blocks(job);
            let kernel = &self.with_cluster([cluster, 1, 1]);
            let most = job
                .problem
                .multiprocessors
                .filter(|&limit| limit < stream.device().multiprocessors());
            let grid = |clusters: u32| {
                let clusters = most.map_or(clusters, |most| clusters.min(most / cluster));
                [clusters.saturating_mul(cluster), 1, 1]
            };
            // Blocks that start early would take multiprocessors beyond the limit.
            let launch = match P::DESCRIPTION.kind.has_wgmma() && most.is_none() {
                true => Kernel::launch_dependent,
                false => Kernel::launch,
            };
            launch(kernel, stream, grid(clusters), &params)?;
            if job.combiner == Combiner::Later {
                params.combine_now();
                launch(kernel, stream, grid(job.resident_clusters), &params)?;
            }
        }
        Ok(())
    }
}

impl<F> GemmKernel<F> {
    /// # Safety
    /// `F` must be the fusion of `P`'s output operation, and `description` that of `P`.
    #[doc(hidden)]
    pub const unsafe fn new<P: Prepare>(
        kernel: &'static Kernel<P>,
        description: &'static Description,
    ) -> Self {
        Self { description, kernel, fusion: PhantomData }
    }

    /// What it was built from.
    pub const fn description(&self) -> &'static Description {
        self.description
    }

    /// Says why it cannot run on `device`, if it cannot.
    pub fn check(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernel.check(device)?)
    }

    /// Has the driver compile it for `device` now, instead of on its first use.
    pub fn load(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernel.resident_clusters(device).map(drop)?)
    }

    /// How it would run `problem`, or why it cannot. Orders and alignments are never the reason.
    pub fn plan(&self, problem: &Problem<'_>, device: &Device) -> Result<Plan, Error> {
        Plan::new(self.description, &self.checked(problem)?, device)
    }

    fn checked(&self, problem: &Problem<'_>) -> Result<RawProblem, Error> {
        let Description { output_kind, is_paired, .. } = *self.description;
        problem.raw(is_paired && output_kind == OutputKind::Fusion)
    }
}

impl<F: Fusion> GemmKernel<F> {
    /// Checks `problem` and the operands of `fusion`, and queues them on `stream`, without waiting.
    ///
    /// D must be row-major. The fusion takes the place of α, β and the options of a layer.
    pub fn run(&self, problem: Problem<'_>, fusion: F, stream: &Stream) -> Result<Plan, Error> {
        let raw = self.checked(&problem)?;
        if problem.c.is_some() && !Fused::<F, ()>::READS_C {
            let reason = Some("takes no C: its fusion does not read `c()`");
            return Err(Error::Unsuited { kernel: self.description, reason });
        }
        extras::check_fusion(fusion, &raw)?;
        extras::claim_fusion(fusion, stream)?;
        self.queue(problem, raw, Some(&fusion), stream)
    }
}

impl GemmKernel {
    /// The [`plan`](Self::plan) of each of those `kernels` that write D's type. It checks `problem` once.
    #[doc(hidden)]
    pub fn plans(
        kernels: impl Iterator<Item = &'static Self>,
        problem: &Problem<'_>,
        device: &Device,
    ) -> Result<impl Iterator<Item = (&'static Self, Result<Plan, Error>)>, Error> {
        let raw = problem.raw(false)?;
        let kernels = kernels.filter(move |kernel| kernel.description.output == raw.d.element);
        Ok(kernels.map(move |kernel| (kernel, Plan::new(kernel.description, &raw, device))))
    }

    /// Checks `problem` and queues it on `stream`, without waiting.
    ///
    /// If its [plan](Self::plan) needs a workspace and it brings none, that is allocated and freed in
    /// stream order.
    pub fn run(&self, problem: Problem<'_>, stream: &Stream) -> Result<Plan, Error> {
        let raw = self.checked(&problem)?;
        self.queue(problem, raw, None, stream)
    }
}

impl<F> GemmKernel<F> {
    /// `fusion` has been checked and claimed, and is there unless `F` is [`Plain`].
    fn queue(
        &self,
        mut problem: Problem<'_>,
        raw: RawProblem,
        fusion: Option<&F>,
        stream: &Stream,
    ) -> Result<Plan, Error> {
        let device = stream.device();
        let plan = Plan::new(self.description, &raw, device)?;
        self.check(device)?;
        problem.claim(stream)?;
        if raw.is_empty() {
            return Ok(plan);
        }
        let (needs, mut scratch) = (plan.workspace_bytes(), None);
        let workspace = match problem.workspace.as_mut().filter(|_| needs > 0) {
            Some(lent) => checked_workspace(lent, needs, stream)?,
            None => Option::insert(&mut scratch, stream.scratch(needs)?).device_ptr(),
        };

        let arrivals = workspace.wrapping_add(plan.copies.bytes());
        let mut job = Job {
            problem: if plan.is_transposed { raw.transposed() } else { raw },
            is_transposed: plan.is_transposed,
            layer: problem.layer.as_ref(),
            fusion: fusion.map_or(ptr::null(), |fusion| ptr::from_ref(fusion).cast()),
            schedule: plan.schedule.map(|tiling| tiling.0),
            combiner: if matches!(plan.split, Split::Parallel(_)) {
                Combiner::Later
            } else {
                Combiner::LastToArrive
            },
            arrivals: arrivals.cast(),
            slots: arrivals.wrapping_add(plan.partial_bytes[0]),
            resident_clusters: self.resident_clusters(stream)?,
        };
        // SAFETY: the matrices and the workspace were just claimed for this stream, and scratch memory is
        // freed after the launches in its order.
        unsafe {
            if matches!(plan.split, Split::Serial(_) | Split::Stream) {
                stream.write_zeros(arrivals, plan.partial_bytes[0])?;
            }
            plan.copies.run(&mut job.problem, workspace, stream)?;
            self.kernel.launch(&job, stream)?;
        }
        Ok(plan)
    }

    /// How many clusters can run at once on the SMs of `stream`.
    fn resident_clusters(&self, stream: &Stream) -> Result<u32, Error> {
        let on_device = self.kernel.resident_clusters(stream.device())?;
        Ok((on_device * stream.multiprocessors() / stream.device().multiprocessors()).max(1))
    }
}

fn checked_workspace(
    lent: &mut SliceMut<u8>,
    needs: usize,
    stream: &Stream,
) -> Result<*mut u8, Error> {
    let (operand, has, start) = (Operand::Workspace, lent.len(), lent.device_ptr_mut(stream)?);
    if has < needs {
        return Err(Error::TooShort { operand, has, needs: needs as u128 });
    }
    if !start.addr().is_multiple_of(16) {
        return Err(Error::Misaligned { operand, bytes: 16 });
    }
    Ok(start)
}

impl<F> fmt::Debug for GemmKernel<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}
