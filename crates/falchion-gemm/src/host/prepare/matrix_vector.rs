//! The parameters of the matrix-vector kernel.

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_core::{ConvertFrom, Element, GemmCoord, MatrixCoord};
use falchion_epilogue::{LinearCombination, Scaled};
use falchion_runtime::Device;

use super::{Prepare, RawMatrix, RawProblem};
use crate::algorithm::Algorithm;
use crate::matrix_vector::{LINES, MatrixVector, Split, Strided, THREADS};
use crate::{Description, Error, Kind, Math};

/// With a column-major A, at least this many threads read side by side, to use whole sectors.
const FEWEST_ACROSS: u32 = 4;
/// Groups grow until each multiprocessor has this many blocks.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 4;

impl<T, D, Sum> Prepare for MatrixVector<T, LinearCombination<D, Sum>>
where
    T: Element + Pod,
    D: Scaled<Scalar: ConvertFrom<Sum>> + ConvertFrom<Sum> + Pod,
    Sum: ConvertFrom<T> + Pod,
{
    const DESCRIPTION: Description = Description {
        name: "",
        kind: Kind::MatrixVector,
        inputs: [T::TYPE; 2],
        sum: Sum::TYPE,
        output: D::TYPE,
        math: Math::Standard,
        layouts: None,
        instruction: GemmCoord::new(1, 1, 1),
        tile: GemmCoord::new(LINES * Self::WIDTH, 1, THREADS),
        stages: 0,
        cluster: MatrixCoord::new(1, 1),
        partitions: 1,
        resources: Self::RESOURCES,
    };

    unsafe fn prepare(
        problem: &RawProblem,
        _: &Kernel<Self>,
        device: &Device,
    ) -> Result<(Self, u32), Error> {
        let (GemmCoord { m, k, .. }, [a, x]) = (problem.size, problem.inputs);
        // With one column, the longer axis is the one to read along.
        let is_row_major = a.ld().is_some() && (k > 1 || a.t().ld().is_none());
        let lines = if is_row_major { a } else { a.t() };
        let has_vectors = lines.has_whole_vectors() && (!is_row_major || x.has_whole_vectors());
        let width = if has_vectors { Self::WIDTH } else { 1 };

        let (rows, depth, fewest, most) = match is_row_major {
            true => (LINES, width, 32, THREADS),
            false => (width, LINES, 8, THREADS / FEWEST_ACROSS),
        };
        let enough_threads = device.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR * THREADS;
        let wanted = enough_threads.div_ceil(m.div_ceil(rows)).clamp(fewest, most);
        let members = wanted.min(k.div_ceil(depth)).next_power_of_two();
        let split = Split { is_row_major, has_vectors, group_bits: members.ilog2() };

        let strided = |matrix: RawMatrix, stride| Strided {
            start: matrix.start::<T>().cast_const(),
            stride,
            is_conjugated: matrix.is_conjugated,
        };
        let (a, x) = (strided(lines, lines.strides[0]), strided(x, x.strides[1]));
        // SAFETY: the caller vouches for the problem.
        let (c, d) = unsafe { problem.c_and_d() };
        let blocks = m.div_ceil(rows * THREADS / members);
        Ok((Self { a, x, m, k, split, c, d, output: problem.output() }, blocks))
    }
}
