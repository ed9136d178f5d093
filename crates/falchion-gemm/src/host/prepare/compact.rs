//! The parameters of Hopper's kernel for problems with few tiles.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_runtime::Device;
use falchion_threadblock::tma_mainloop::TmaConfig;

use super::{FromJob, Job, Prepare, tensor_maps};
use crate::algorithm::{Algorithm, SumOf};
use crate::compact::Compact;
use crate::{Description, Error, Kind};

impl<C, Op, const IS_SWAPPED: bool> Prepare for Compact<C, Op, IS_SWAPPED>
where
    C: TmaConfig,
    Op: FromJob<Sum = SumOf<C>, Output: Pod>,
    SumOf<C>: Pod,
{
    const DESCRIPTION: Description = {
        let description = Description::of::<C, Op>(Kind::Compact, Self::RESOURCES);
        if IS_SWAPPED { description.swapped() } else { description }
    };

    unsafe fn prepare(job: &Job, device: &Device) -> Result<(Self, u32), Error> {
        let [a, b] = job.problem.lines(&Self::DESCRIPTION);
        let lines = if IS_SWAPPED { [b, a] } else { [a, b] };
        let mainloop = tensor_maps::mainloop::<C>(device, &job.problem, lines)?;
        // SAFETY: the caller vouches for the job.
        let (outputs, schedule, slices) = (unsafe { job.outputs() }, job.schedule(), slices(job));
        let clusters = schedule.items() / slices;
        Ok((Self { mainloop, outputs, schedule, slices, config: PhantomData }, clusters))
    }

    fn cluster_blocks(job: &Job) -> u32 {
        slices(job) * Self::DESCRIPTION.patch_blocks()
    }
}

fn slices(job: &Job) -> u32 {
    job.schedule().pieces().map_or(1, |pieces| pieces.most)
}
