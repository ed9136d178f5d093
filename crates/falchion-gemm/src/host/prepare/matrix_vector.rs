//! The parameters of the matrix-vector kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{ConvertFrom, Element, FastDivmod, GemmCoord};
use falchion_runtime::Device;

use super::{FromJob, Job, Prepare, RawProblem};
use crate::algorithm::Algorithm;
use crate::host::MAX_TILES;
use crate::host::cost::{self, Model};
use crate::matrix_vector::{LINES, MatrixVector, Split, THREADS};
use crate::{Description, Error, Features, Kind, Plain};

/// With a column-major A, at least this many threads read side by side, to use whole sectors.
const FEWEST_ACROSS: u32 = 4;
/// Groups grow until each SM has this many blocks.
const BLOCKS_PER_SM: u32 = 4;

impl<T, Op> Prepare for MatrixVector<T, Op>
where
    T: Element + Pod,
    Op: FromJob<Sum: ConvertFrom<T> + Pod, Output: Pod>,
{
    type Parts = Plain;

    const DESCRIPTION: Description = Description::direct::<T, Op>(
        Kind::MatrixVector,
        GemmCoord::new(LINES * Self::WIDTH, 1, THREADS),
        Self::BLOCK,
        Features::LARGE_RESULTS,
    );
    const MODEL: &dyn Model = &cost::MatrixVector;

    unsafe fn prepare(job: &Job, device: &Device) -> Result<(Self, u32), Error> {
        let RawProblem { size: GemmCoord { m, k, .. }, inputs: [a, x], batches, .. } = job.problem;
        // With one column, the longer axis is the one to read along.
        let is_row_major = a.ld().is_some() && (k > 1 || a.t().ld().is_none());
        let lines = if is_row_major { a } else { a.t() };
        let has_vectors = lines.has_whole_vectors() && (!is_row_major || x.has_whole_vectors());
        let width = if has_vectors { Self::WIDTH } else { 1 };

        let (rows, depth, fewest, most) = match is_row_major {
            true => (LINES, width, 32, THREADS),
            false => (width, LINES, 8, THREADS / FEWEST_ACROSS),
        };
        let enough_threads = device.multiprocessors() * BLOCKS_PER_SM * THREADS;
        let wanted =
            enough_threads.div_ceil(m.div_ceil(rows).saturating_mul(batches)).clamp(fewest, most);
        let members = wanted.min(k.div_ceil(depth)).next_power_of_two();
        let split = Split { is_row_major, has_vectors, group_bits: members.ilog2() };

        let batch_runs = m.div_ceil(rows * THREADS / members);
        let runs = batch_runs.checked_mul(batches).filter(|&runs| runs <= MAX_TILES);
        let runs = runs.ok_or(Error::TooManyTiles(m, 1, batches))?;
        // SAFETY: the caller vouches for the job.
        let (a, x, outputs) = (lines.input(), x.t().input(), unsafe { job.outputs() });
        let batch_runs = FastDivmod::new(batch_runs);
        Ok((Self { a, x, outputs, k, split, runs, batch_runs, element: PhantomData }, runs))
    }
}
