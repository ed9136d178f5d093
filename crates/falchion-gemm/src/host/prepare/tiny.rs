//! The parameters of the kernel for tiny products.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{ConvertFrom, Element, FastDivmod, GemmCoord};
use falchion_runtime::Device;

use super::{FromJob, Job, Prepare, RawProblem};
use crate::algorithm::Algorithm;
use crate::host::cost::{self, Model};
use crate::tiny::{THREADS, Tiny};
use crate::{Description, Error, Features, Kind, Plain};

impl<T, Op> Prepare for Tiny<T, Op>
where
    T: Element + Pod,
    Op: FromJob<Sum: ConvertFrom<T>, Output: Pod>,
{
    type Parts = Plain;

    const DESCRIPTION: Description = Description::direct::<T, Op>(
        Kind::Tiny,
        GemmCoord::new(THREADS.isqrt(), THREADS.isqrt(), 1),
        Self::BLOCK,
        Features::MANY_COLUMNS,
    );
    const MODEL: &dyn Model = &cost::Tiny;

    unsafe fn prepare(job: &Job, _: &Device) -> Result<(Self, u32), Error> {
        let RawProblem { size: GemmCoord { m, n, k }, inputs, batches, .. } = job.problem;
        let (elements, columns) = (FastDivmod::new(m * n), FastDivmod::new(n));
        // SAFETY: the caller vouches for the job.
        let (inputs, outputs) = (inputs.map(|input| input.input()), unsafe { job.outputs() });
        let blocks = batches.div_ceil(THREADS / (m * n));
        Ok((Self { inputs, outputs, k, batches, elements, columns, element: PhantomData }, blocks))
    }
}
