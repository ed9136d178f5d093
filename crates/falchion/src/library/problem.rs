//! Turning a configuration and its arguments into a [`Problem`].

use falchion_gemm::{Error, Operand, Problem, RawMatrix, Split};
use falchion_layout::Matrix::RowMajor;

use super::{Configuration, GemmArguments, GemmKind, Operation, SplitKMode};

impl Operation {
    /// # Safety
    /// As for [`Problem::from_raw`].
    pub(super) unsafe fn problem<'a>(
        &self,
        configuration: &Configuration,
        arguments: &GemmArguments<'a>,
    ) -> Result<Problem<'a>, Error> {
        let (description, kernel) = (self.description(), self.description().kernel);
        if configuration.kind() != description.kind {
            return Err(Error::InvalidOption(match description.kind {
                GemmKind::Plain => "this operation takes a GemmConfiguration",
                GemmKind::Batched => "this operation takes a GemmBatchedConfiguration",
                GemmKind::Array => "this operation takes a GemmArrayConfiguration",
            }));
        }
        let (size, lds, strides, count, slices) = match *configuration {
            Configuration::Plain(it) => {
                (it.problem_size, [it.lda, it.ldb, it.ldc, it.ldd], [0; 4], 1, it.split_k_slices)
            }
            Configuration::Batched(it) => (
                it.problem_size,
                [it.lda, it.ldb, it.ldc, it.ldd],
                [it.batch_stride_a, it.batch_stride_b, it.batch_stride_c, it.batch_stride_d],
                it.batch_count,
                1,
            ),
            Configuration::Array(it) => {
                (it.problem_size, [it.lda, it.ldb, it.ldc, it.ldd], [0; 4], it.batch_count, 1)
            }
        };
        let [m, n, k] = [size.m, size.n, size.k].map(|extent| extent as usize);
        let starts = [arguments.a, arguments.b, arguments.c, arguments.d.cast_const()];

        let matrix = |index: usize| {
            let operand = [Operand::A, Operand::B, Operand::C, Operand::D][index];
            let element = *kernel.inputs.get(index).unwrap_or(&kernel.output);
            let order = *description.layouts.get(index).unwrap_or(&RowMajor);
            let in_units = |elements: usize| {
                let per_unit = 8u32.div_ceil(element.bits()) as usize;
                let units = elements.is_multiple_of(per_unit).then_some(elements / per_unit);
                units.ok_or(Error::InvalidOption("k and the strides must fill whole bytes"))
            };
            let extent = match operand {
                Operand::A => [m, in_units(k)?],
                Operand::B => [in_units(k)?, n],
                _ => [m, n],
            };
            let (start, bytes) = (starts[index], description.alignments[index.min(2)]);
            if start.is_null() && count > 0 && !extent.contains(&0) {
                return Err(Error::InvalidOption(match operand {
                    Operand::A => "the pointer to A is null",
                    Operand::B => "the pointer to B is null",
                    _ => "the pointer to D is null",
                }));
            }
            let matrix = RawMatrix::new(element, start, extent, order, in_units(lds[index])?);
            match description.kind {
                GemmKind::Array => {
                    Ok(matrix.pointer_array(index < 2 && description.has_aligned_inputs()))
                }
                _ if !start.addr().is_multiple_of(bytes) => Err(Error::misaligned(operand, bytes)),
                _ => Ok(matrix.batch_stride(in_units(strides[index])?)),
            }
        };
        let inputs = [matrix(0)?, matrix(1)?];
        let (c, d) = ((!arguments.c.is_null()).then(|| matrix(2)).transpose()?, matrix(3)?);
        let split = match self.split_k_mode {
            SplitKMode::Serial => Split::Serial(slices),
            SplitKMode::Parallel => Split::Parallel(slices),
        };
        // SAFETY: the caller vouches for the matrices.
        let problem = unsafe { Problem::from_raw(inputs, c, d, count) };
        Ok(problem.math(kernel.math).split(split).alpha(arguments.alpha).beta(arguments.beta))
    }
}
