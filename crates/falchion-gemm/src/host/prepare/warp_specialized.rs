//! The parameters of Hopper's kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_arch::tma::TensorMap;
use falchion_core::{ConvertFrom, Element, ElementType};
use falchion_epilogue::{Destination, LinearCombination, Scaled};
use falchion_runtime::{Device, TensorMapBuilder};
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};
use falchion_warp::{SwizzledTile, TiledMma};

use super::{Prepare, RawMatrix, RawProblem};
use crate::algorithm::{Algorithm, SumOf};
use crate::warp_specialized::WarpSpecialized;
use crate::{Description, Error, Kind};

impl<C, T> Prepare for WarpSpecialized<C, LinearCombination<T, SumOf<C>>>
where
    C: TmaConfig,
    T: Scaled<Scalar: ConvertFrom<SumOf<C>>> + ConvertFrom<SumOf<C>> + Pod,
{
    const DESCRIPTION: Description = Description::of::<C, LinearCombination<T, SumOf<C>>>(
        Kind::WarpSpecialized,
        Self::RESOURCES,
    );

    unsafe fn prepare(
        problem: &RawProblem,
        kernel: &Kernel<Self>,
        device: &Device,
    ) -> Result<(Self, u32), Error> {
        let [a, b] = problem.lines(&Self::DESCRIPTION);
        let mainloop = match problem.size.k.div_ceil(C::TILE.k) {
            0 => tma_mainloop::Params::default(),
            steps => tma_mainloop::Params::new(
                map::<<C::Mma as TiledMma>::ElementA>(device, a, TmaMainloop::<C>::BOX_A)?,
                map::<<C::Mma as TiledMma>::ElementB>(device, b, TmaMainloop::<C>::BOX_B)?,
                steps,
            ),
        };
        // SAFETY: the caller vouches for the problem.
        let (c, d) = unsafe { problem.c_and_d() };
        let d = Destination::new(d, |columns| {
            let bulk = RawMatrix { extent: [problem.d.extent[0], columns as usize], ..problem.d };
            map::<T>(device, (bulk, bulk.ld().unwrap_or(0)), Destination::<T>::BOX)
        })?;

        let (scheduler, output) = (problem.scheduler(C::TILE.mn() * C::CLUSTER)?, problem.output());
        let clusters = scheduler.patches().min(kernel.resident_clusters(device)?);
        let blocks = clusters * C::CLUSTER.row * C::CLUSTER.column;
        Ok((Self { mainloop, d, c, scheduler, output, config: PhantomData }, blocks))
    }
}

fn map<T: Element>(
    device: &Device,
    (lines, ld): (RawMatrix, usize),
    box_extent: [u32; 2],
) -> Result<TensorMap, Error> {
    let tensor = TensorMapBuilder::new(lines.start::<T>(), lines.t().extent, ld, box_extent)
        .swizzle_bytes(SwizzledTile::LINE_BYTES);
    let tensor = if T::TYPE == ElementType::Tf32 { tensor.round_to_tf32() } else { tensor };
    Ok(TensorMap::new(device, &tensor)?)
}
