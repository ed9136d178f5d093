//! Launching a kernel whose types have been erased.

use falchion_arch::Kernel;
use falchion_epilogue::internal::{FORM, HAS_WHOLE_ROWS, IS_HERMITIAN, MASK, TOTALS_SHARED_BYTES};
use falchion_packed::IS_STACKED;
use falchion_runtime::{Device, RawKernel, Stream};
use falchion_threadblock::scheduler::{DOMAIN, ITEMS, Items};
use falchion_warp::CONJUGATED;

use super::forms::Known;
use super::prepare::{Job, Prepare};
use super::{Description, Error};
use crate::reductions::IS_FINISHING;
use crate::shapes::HAS_SHAPES;
use crate::split_k::Combiner;

/// A [`Kernel`] whose parameters the host can [prepare](Prepare).
pub(super) trait Launch: Sync {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()>;

    /// The kernel in one of its forms.
    fn module(&self, known: Known) -> RawKernel;

    /// The kernel as it finishes a fusion's reductions.
    fn finisher(&self) -> RawKernel;

    /// This entry with the load-time constants that make it `variant`.
    fn specialize(&self, variant: &Description) -> Box<dyn Launch>;

    /// # Safety
    /// As for [`Prepare::prepare`], on this stream.
    unsafe fn launch(&self, job: &Job, stream: &Stream) -> Result<(), Error>;
}

impl<P: Prepare> Launch for Kernel<P> {
    fn check(&self, device: &Device) -> falchion_runtime::Result<()> {
        Kernel::check(self, device)
    }

    fn module(&self, known: Known) -> RawKernel {
        in_form(self, known).raw()
    }

    fn finisher(&self) -> RawKernel {
        finisher(self).raw()
    }

    fn specialize(&self, variant: &Description) -> Box<dyn Launch> {
        let kernel = P::DESCRIPTION.specialize(self, variant);
        Box::new(kernel.expect("a variant has values that its constants declare"))
    }

    unsafe fn launch(&self, job: &Job, stream: &Stream) -> Result<(), Error> {
        // SAFETY: the caller vouches for the job, which is all that the parameters point to. A kernel that
        // `IS_DEPENDENT` waits for the previous one.
        unsafe {
            let (mut params, clusters) = P::prepare(job, stream.device())?;
            let cluster = P::cluster_blocks(job);
            let kernel = &in_form(self, job.known).with_cluster([cluster, 1, 1]);
            let most = job
                .problem
                .multiprocessors
                .filter(|&limit| limit < stream.device().multiprocessors());
            let grid = |clusters: u32| {
                let clusters = most.map_or(clusters, |most| clusters.min(most / cluster));
                [clusters.saturating_mul(cluster), 1, 1]
            };
            // Blocks that start early would take SMs beyond the limit.
            let launch = match P::IS_DEPENDENT && most.is_none() {
                true => Kernel::launch_dependent,
                false => Kernel::launch,
            };
            launch(kernel, stream, grid(clusters), &params)?;
            if job.combiner == Combiner::Later {
                params.combine_now();
                launch(kernel, stream, grid(job.resident_clusters), &params)?;
            }
            if job.kernel.reductions.is_any() {
                let (finisher, sms) = (finisher(self), stream.multiprocessors());
                let blocks =
                    job.kernel.reductions.blocks(&job.problem, &job.reduced, job.kernel, sms);
                let blocks = most.map_or(blocks, |most| blocks.min(most));
                let cluster = finisher.resources().cluster[0];
                launch(&finisher, stream, [(blocks / cluster).max(1) * cluster, 1, 1], &params)?;
            }
        }
        Ok(())
    }
}

fn in_form<P: Copy>(
    kernel: &Kernel<P>,
    Known { form, items, weight, has_shapes, blas }: Known,
) -> Kernel<P> {
    let with_constants = || {
        let kernel = kernel
            .with(FORM, form)?
            .with(ITEMS, items)?
            .with(HAS_WHOLE_ROWS, items != Items::Any)?;
        let kernel = kernel.with(IS_STACKED, weight.is_stacked)?.with(HAS_SHAPES, has_shapes)?;
        let kernel = kernel.with(DOMAIN, blas.domain)?.with(MASK, blas.mask)?;
        let kernel =
            kernel.with(IS_HERMITIAN, blas.is_hermitian)?.with(CONJUGATED, blas.conjugated)?;
        match weight.encoding {
            Some(encoding) => encoding.specialize(&kernel),
            None => Ok(kernel),
        }
    };
    with_constants().expect("a kernel's forms have values that the constants declare")
}

/// The variant that finishes the reductions, which needs no stages.
fn finisher<P: Copy>(kernel: &Kernel<P>) -> Kernel<P> {
    let kernel = kernel.with_shared_bytes(TOTALS_SHARED_BYTES).with(IS_FINISHING, true);
    kernel.expect("the constant has both values")
}
