//! The parameters of Hopper's kernel for `mma.sync` and FMA.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_epilogue::ClusterEpilogue;
use falchion_runtime::Device;
use falchion_threadblock::mainloop::{Mainloop, WarpConfig};

use super::{FromJob, Job, Prepare};
use crate::algorithm::{Algorithm, SumOf};
use crate::clustered::Clustered;
use crate::host::cost::{self, Model};
use crate::{Description, Error, Features, Kind, Plain};

impl<C, Loop, Op> Prepare for Clustered<C, Loop, Op>
where
    C: WarpConfig,
    Loop: Mainloop,
    Op: FromJob<Sum = SumOf<C>, Output: Pod>,
{
    type Parts = Plain;

    const DESCRIPTION: Description = {
        assert!(Loop::PACKED.is_none(), "on Hopper a packed weight takes a swapped kernel");
        let splits = Features::SPLIT_K.and(Features::SPLIT_IN_CLUSTER);
        let supports =
            Features::TILED.and(splits).and(Features::ALL_ARRAYS).and(Features::GROUP_SHAPES);
        Description::of::<C, Op>(Kind::Clustered, Self::BLOCK, supports)
            .with_reductions::<Op>(ClusterEpilogue::<C::Mma>::CELL)
    };
    const MODEL: &dyn Model = &cost::Clustered;
    const IS_DEPENDENT: bool = true;

    unsafe fn prepare(job: &Job, _: &Device) -> Result<(Self, u32), Error> {
        // SAFETY: the caller vouches for the job.
        let (inputs, outputs) = (job.inputs(), unsafe { job.outputs() });
        let (schedule, slices) = (job.schedule(), job.slices());
        let params = Self { inputs, outputs, schedule, slices, config: PhantomData };
        Ok((params, schedule.items() / slices))
    }

    fn cluster_blocks(job: &Job) -> u32 {
        job.slices()
    }
}
