//! The parameters of Hopper's persistent kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::MatrixCoord;
use falchion_epilogue::Destination;
use falchion_runtime::Device;
use falchion_threadblock::tma_mainloop::TmaConfig;

use super::tensor_maps::{mainloop, map};
use super::{Combiner, FromJob, Job, Prepare, RawMatrix, RawProblem};
use crate::algorithm::{Algorithm, SumOf};
use crate::host::matrix::Batching;
use crate::warp_specialized::WarpSpecialized;
use crate::{Description, Error, Kind};

impl<C, Op> Prepare for WarpSpecialized<C, Op>
where
    C: TmaConfig,
    Op: FromJob<Sum = SumOf<C>, Output: Pod>,
{
    const DESCRIPTION: Description =
        Description::of::<C, Op>(Kind::WarpSpecialized, Self::RESOURCES);

    unsafe fn prepare(job: &Job, device: &Device) -> Result<(Self, u32), Error> {
        let RawProblem { size, batches, d, .. } = job.problem;
        let mainloop = mainloop::<C>(device, &job.problem, job.problem.lines(&Self::DESCRIPTION))?;
        let extent = MatrixCoord::new(size.m, d.extent[1] as u32);
        let d = match d.has_aligned_rows() {
            true => Destination::new(extent, d.batching == Batching::Stride(0), |columns| {
                let bulk = RawMatrix { extent: [d.extent[0], columns as usize], ..d };
                map::<Op::Output>(device, bulk, batches, Destination::<Op::Output>::BOX)
            })?,
            false => Destination::default(),
        };
        // SAFETY: the caller vouches for the job.
        let (outputs, schedule, partials) =
            (unsafe { job.outputs() }, job.schedule(), job.partials());
        let clusters = schedule.items().min(job.resident_clusters);
        Ok((Self { mainloop, d, outputs, schedule, partials, config: PhantomData }, clusters))
    }

    fn combine_now(&mut self) {
        self.partials.combiner = Combiner::Now;
    }
}
