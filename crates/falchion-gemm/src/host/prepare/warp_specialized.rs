//! The parameters of Hopper's persistent kernel.

use bytemuck::Pod;
use falchion_core::MatrixCoord;
use falchion_epilogue::{Destination, TmaStore, TurningEpilogue};
use falchion_runtime::Device;

use super::parts::Bindable;
use super::{Combiner, FromJob, Job, Prepare, RawProblem};
use crate::algorithm::{Algorithm, SumOf};
use crate::host::cost::{self, Model};
use crate::warp_specialized::{Block, Results, WarpSpecialized};
use crate::{Description, Error, Features, Kind};

impl<C: Bindable, Op: FromJob<Sum = SumOf<C>, Output: Pod>> Prepare for WarpSpecialized<C, Op> {
    type Parts = C::Handle;

    const DESCRIPTION: Description = {
        // The second launch would finish accumulators where they lie, and a swapped kernel's must be turned.
        let two_launches = Features::SPLIT_IN_TWO_LAUNCHES.and(Features::LONG_INTEGER_SUMS);
        let supports =
            Features::TILED.and(Features::LOOPING).without(two_launches.when(C::IS_SWAPPED));
        let splits = Features::SPLIT_K.and(Features::SPLIT_IN_WORKSPACE);
        let supports = supports.without(splits.when(!Block::<C>::SPLITS_K));
        let cell = if C::IS_SWAPPED {
            TurningEpilogue::<C::Mma>::CELL
        } else {
            TmaStore::<C::Mma, Op>::CELL
        };
        Description::of::<C, Op>(Kind::WarpSpecialized, Self::BLOCK, supports)
            .with_parts::<C>()
            .with_reductions::<Op>(cell)
    };
    const MODEL: &dyn Model = &cost::Persistent;
    const IS_DEPENDENT: bool = true;

    unsafe fn prepare(job: &Job, device: &Device) -> Result<(Self, u32), Error> {
        let RawProblem { size, batches, d, .. } = job.problem;
        let extent = MatrixCoord::new(size.m, d.extent[1] as u32);
        let d = match Op::WRITES_D && !C::IS_SWAPPED && d.has_aligned_rows() {
            true => {
                // SAFETY: its rows are aligned, and the caller vouches for them.
                let d = unsafe { d.global::<Op::Output>(batches) };
                let rows = Destination::<Op::Output>::BOX[1];
                let map = |columns| d.with_columns(columns).tensor_map(device, rows);
                Destination::new(extent, d.is_shared(), map)?
            }
            false => Destination::default(),
        };
        // SAFETY: the caller vouches for the job.
        let (parts, outputs) = unsafe { (job.parts::<C>(device)?, job.outputs()) };
        let (results, schedule) =
            (Results { d, outputs, partials: job.partials() }, job.schedule());
        Ok((Self { parts, results, schedule }, schedule.items().min(job.resident_clusters)))
    }

    fn combine_now(&mut self) {
        self.results.partials.combiner = Combiner::Now;
    }
}
