//! The parameters of Hopper's kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::tma::TensorMap;
use falchion_core::{Element, ElementType, MatrixCoord};
use falchion_epilogue::Destination;
use falchion_runtime::{Device, TensorMapBuilder};
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};
use falchion_warp::{SwizzledTile, TiledMma};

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
        let (RawProblem { size, batches, d, .. }, [a, b]) =
            (job.problem, job.lines(&Self::DESCRIPTION));
        let mainloop = match size.k {
            0 => tma_mainloop::Params::default(),
            _ => tma_mainloop::Params::new(
                map::<<C::Mma as TiledMma>::ElementA>(device, a, batches, TmaMainloop::<C>::BOX_A)?,
                map::<<C::Mma as TiledMma>::ElementB>(device, b, batches, TmaMainloop::<C>::BOX_B)?,
                [a, b].map(|input| input.batching == Batching::Stride(0)),
            ),
        };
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

/// The map of a row-major matrix, with a slice for each batch, or one if they are all the same.
fn map<T: Element>(
    device: &Device,
    lines: RawMatrix,
    batches: u32,
    box_extent: [u32; 2],
) -> Result<TensorMap, Error> {
    let ld = lines.ld().expect("a plan leaves the lines row-major");
    let (slices, stride) = match lines.batching {
        Batching::Stride(stride @ 1..) => (batches as usize, stride),
        _ => (1, ld),
    };
    let tensor = TensorMapBuilder::new(lines.start::<T>(), lines.t().extent, ld, box_extent)
        .slices(slices, stride)
        .swizzle_bytes(SwizzledTile::LINE_BYTES);
    let tensor = if T::TYPE == ElementType::Tf32 { tensor.round_to_tf32() } else { tensor };
    Ok(TensorMap::new(device, &tensor)?)
}
