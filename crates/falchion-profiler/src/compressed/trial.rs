//! Verifying and timing kernels on one problem's operands.

use falchion::fusion::{self, Vector};
use falchion::gemm::{self, GemmKernel, RawMatrix};
use falchion::layout::Matrix::ColumnMajor;
use falchion::numbers::with_element;
use falchion::{BatchStrides, Buffer, Split};

use super::matrix::Matrix;
use super::operands::{BLOCK, Operands, Weight};
use super::{Members, Problem};
use crate::error::{Error, Result};
use crate::gpu::Graph;
use crate::profiler::Profiler;

/// A kernel, and how it cuts K.
pub type Choice = (&'static GemmKernel, Split);

/// A problem's operands on the device.
#[derive(Debug)]
pub struct Trial<'a> {
    profiler: &'a Profiler,
    problem: Problem,
    operands: Operands,
}

impl<'a> Trial<'a> {
    /// Makes the operands from this `seed`.
    pub fn new(profiler: &'a Profiler, problem: Problem, seed: u64) -> Result<Self> {
        problem.check(profiler)?;
        Ok(Self { profiler, problem, operands: Operands::new(&problem, seed, profiler.stream())? })
    }

    /// What the profiler's handle chooses.
    pub fn choice(&self) -> Result<Choice> {
        let (kernel, plan) = self.profiler.handle().choose(&self.call(None)?)?;
        Ok((kernel, plan.split()))
    }

    /// Every kernel that can run the problem, with each split that the handle weighs.
    pub fn candidates(&self) -> Result<Vec<Choice>> {
        let plans = self.profiler.candidates_for(&self.call(None)?)?;
        Ok(plans.into_iter().map(|(kernel, plan)| (kernel, plan.split())).collect())
    }

    /// Runs the problem, and checks each element against the reference, and that nothing else was written.
    pub fn verify(&mut self, (kernel, split): Choice) -> Result<()> {
        let (stream, who) = (self.profiler.stream(), kernel.description().name);
        kernel.run(self.call(None)?.split(split), stream)?;
        for (member, rows) in self.operands.rows.iter().enumerate() {
            let d = self.operands.d.part(rows.clone()).any()?;
            let verdict = self.operands.reference(&self.problem, member)?.check(stream, d)?;
            if !verdict.passed() {
                return Err(Error::Wrong { who, verdict: verdict.into() });
            }
        }
        if self.operands.d.has_intact_padding(stream)? { Ok(()) } else { Err(Error::Overrun(who)) }
    }

    /// The median seconds of a call, among calls in a graph that take turns on copies of the weights.
    pub fn time(&self, (kernel, split): Choice) -> Result<f64> {
        let (stream, count) =
            (self.profiler.stream(), self.profiler.rotated_copies(self.operands.bytes.len())?);
        let copies = (0..count).map(|_| Buffer::from_slice(stream, &self.operands.bytes));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let run = |index: usize| -> Result<()> {
            let call = self.call(Some(copies[index].as_slice().address() as _))?;
            Ok(kernel.run(call.split(split), stream).map(drop)?)
        };
        // SAFETY: the copies and the trial outlive the call.
        unsafe { Graph::median_seconds(stream, count, run) }
    }

    /// The library's problem, with W in a `copy` of its bytes if there is one.
    fn call(&self, copy: Option<*const u8>) -> Result<gemm::Problem<'_>> {
        let Problem { weights, size: [m, n, k], members, output, .. } = self.problem;
        let Operands { x, weight, c, d, block_scales, bias, sizes, .. } = &self.operands;
        let first = |matrix: &Matrix| matrix.part(0..m).raw();
        let (raw_x, raw_c, raw_d) = (first(x)?, c.as_ref().map(first).transpose()?, first(d)?);
        // SAFETY: the trial owns the matrices, and only the profiler's stream uses them.
        let (call, b) = unsafe {
            match (weight, copy) {
                (Weight::Packed { layout, bytes, stride }, _) => {
                    let start = copy.unwrap_or(bytes.as_slice().address() as _);
                    (gemm::Problem::from_raw_weight(raw_x, (*layout, start), raw_c, raw_d), *stride)
                }
                (Weight::Dense(_), Some(copy)) => {
                    let b = RawMatrix::new(
                        weights.dense_element(),
                        copy.cast(),
                        [k, n],
                        ColumnMajor,
                        k,
                    );
                    (gemm::Problem::from_raw([raw_x, b], raw_c, raw_d, 1), n * k)
                }
                (Weight::Dense(own), None) => {
                    let b = own.part(0..n).t().raw()?;
                    (gemm::Problem::from_raw([raw_x, b], raw_c, raw_d, 1), n * own.row_stride())
                }
            }
        };
        // Groups share a matrix that has rows, of which each has its own.
        let stride = |matrix: &Matrix| match members {
            Members::Batches(_) => m * matrix.row_stride(),
            _ => 0,
        };
        let strides =
            BatchStrides { a: stride(x), b, c: c.as_ref().map_or(0, stride), d: stride(d) };
        let mut call = match members {
            Members::One => call,
            Members::Batches(count) => call.batched(count, strides),
            Members::Groups(_) => call.grouped(sizes.as_slice(), b),
        };
        if let Some([of_x, of_w]) = block_scales {
            let across = n.div_ceil(BLOCK);
            call = call.block_scales(
                fusion::Matrix::batched(of_x.part(0..m).view()?, stride(of_x)),
                fusion::Matrix::batched(
                    of_w.part(0..across).t().view()?,
                    across * of_w.row_stride(),
                ),
            );
        }
        if let Some([bias, _]) = bias {
            let rows = bias.part(0..members.count());
            call = with_element!(output, T => call.bias(Vector::batched(rows.view::<T>()?)));
        }
        Ok(self.problem.with_options(call))
    }
}
