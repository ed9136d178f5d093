//! The parameters of the kernel for interleaved matrices.

use std::marker::PhantomData;

use falchion_epilogue::{Interleaved, LinearCombination};
use falchion_runtime::Device;
use falchion_threadblock::mainloop::{Mainloop, Operands, WarpConfig};
use falchion_warp::TiledMma;

use super::{FromJob, Job, Prepare, RawProblem};
use crate::algorithm::Algorithm;
use crate::host::cost::{self, Model};
use crate::interleaved::block::InterleavedGemm;
use crate::{Description, Error, Features, Kind, Plain};

impl<C, Loop, T> Prepare for InterleavedGemm<C, Loop, T>
where
    C: WarpConfig<Mma: TiledMma<Sum = i32>>,
    Loop: Mainloop,
    T: Interleaved,
{
    type Parts = Plain;

    const DESCRIPTION: Description = {
        let supports =
            Features::INTERLEAVED.and(Features::MANY_COLUMNS).and(Features::LARGE_RESULTS);
        let description = Description::of::<C, LinearCombination<T, i32>>(
            Kind::Interleaved,
            Self::BLOCK,
            supports,
        );
        Description { supports: description.supports.without(Features::TRANSPOSED), ..description }
    };
    const MODEL: &dyn Model = &cost::Synchronous;

    unsafe fn prepare(job: &Job, _: &Device) -> Result<(Self, u32), Error> {
        let RawProblem { size, inputs, c, d, .. } = job.problem;
        let lds = [size.m, size.n].map(|lines| u64::from(lines) * u64::from(T::INTERLEAVE));
        let starts = inputs.map(|input| input.start::<u8>().cast_const());
        // SAFETY: both inputs are aligned, and hold whole groups along K at these distances. The caller
        // vouches for the job.
        let (operands, output) =
            unsafe { (Operands::new(starts, lds, size), FromJob::from_job(job)) };
        let (c, d, order) = (c.start(), d.start(), job.schedule().order());
        let params = Self { operands, c, d, extent: size.mn(), order, output, config: PhantomData };
        Ok((params, order.patches()))
    }
}
