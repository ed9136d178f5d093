//! A problem's operands on the device, on which kernels are verified and timed.

use falchion::gemm::{self, GemmKernel, RawMatrix};
use falchion::layout::Matrix::ColumnMajor;
use falchion::numbers::ElementType::{E4m3, F32};
use falchion::numbers::with_element;
use falchion::packed::{GgufKind, WeightLayout};
use falchion::runtime::Slice;
use falchion::{Activation, Buffer, Math, Split};
use falchion_reference::{Accumulator, Gemm};
use fastrand::Rng;

use super::matrix::{Matrix, Placing, encode, random_values};
use super::{Gate, Problem, Weights};
use crate::error::{Error, Result};
use crate::gpu::Graph;
use crate::profiler::Profiler;
use crate::rounds::median;

/// The side of a block that has one scale.
const BLOCK: usize = 128;
/// Timed calls take turns on so many bytes of weights, which L2 cannot hold, in at most so many copies.
const ROTATED_BYTES: usize = 200_000_000;
const MOST_COPIES: usize = 256;
const REPLAYS: usize = 15;

/// A kernel, and how it cuts K.
pub type Choice = (&'static GemmKernel, Split);

/// A problem's operands on the device.
#[derive(Debug)]
pub struct Trial<'a> {
    profiler: &'a Profiler,
    problem: Problem,
    x: Matrix,
    weight: Weight,
    /// The bytes of W, packed or with K contiguous.
    bytes: Vec<u8>,
    block_scales: Option<[Matrix; 2]>,
    /// The bias, and the same in the order of the product's columns.
    bias: Option<[Matrix; 2]>,
    c: Option<Matrix>,
    d: Matrix,
    /// The values of X, and those of W in the order of the product's columns.
    values: [Matrix; 2],
}

#[derive(Debug)]
enum Weight {
    Packed(WeightLayout, Buffer<u8>),
    /// Wᵀ.
    Dense(Matrix),
}

impl<'a> Trial<'a> {
    /// Makes the operands from this `seed`.
    pub fn new(profiler: &'a Profiler, problem: Problem, seed: u64) -> Result<Self> {
        let Problem { weights, size: [m, n, k], input, output, .. } = problem;
        problem.check(profiler)?;
        let (stream, random, places) =
            (profiler.stream(), &mut Rng::with_seed(seed), &mut Rng::with_seed(!seed));
        let mut place =
            || if problem.is_irregular { Placing::draw(places) } else { Placing::default() };
        let plain = |element, extent, values: &[f32]| {
            Matrix::new((element, extent), Placing::default(), values, stream)
        };

        let mut of_x = random_values(input, m * k, random);
        let x = Matrix::new((input, [m, k]), place(), &of_x, stream)?;
        let (weight, bytes, mut of_w) = match problem.random_weight(random.u64(..))? {
            Some(packed) => {
                let weight =
                    Weight::Packed(packed.layout(), Buffer::from_slice(stream, packed.as_bytes())?);
                (weight, packed.as_bytes().to_vec(), packed.unpack())
            }
            None => {
                let (values, placing) = (random_values(E4m3, n * k, random), place());
                let turned = Vec::from_iter((0..k * n).map(|at| values[at % n * k + at / n]));
                let placing = Placing { is_column_major: !placing.is_column_major, ..placing };
                (
                    Weight::Dense(Matrix::new((E4m3, [k, n]), placing, &turned, stream)?),
                    encode(E4m3, &values),
                    values,
                )
            }
        };
        let mut block_scales = None;
        if weights == (Weights::DenseFp8 { has_block_scales: true }) {
            let [depth, across] = [k, n].map(|side| side.div_ceil(BLOCK));
            let [a, b] = [m * depth, depth * across]
                .map(|len| Vec::from_iter((0..len).map(|_| 0.25 + random.f32())));
            (0..)
                .zip(&mut of_x)
                .for_each(|(at, value)| *value *= a[at / k * depth + at % k / BLOCK]);
            (0..)
                .zip(&mut of_w)
                .for_each(|(at, value)| *value *= b[at % k / BLOCK * across + at / k / BLOCK]);
            let a = Matrix::new((F32, [m, depth]), place(), &a, stream)?;
            block_scales = Some([a, Matrix::new((F32, [depth, across]), place(), &b, stream)?]);
        }

        let in_columns = |values: &[f32], len: usize| match problem.gate {
            Some(Gate::Stacked) => {
                Vec::from_iter((0..n).map(|it| &values[(it % 2 * n / 2 + it / 2) * len..][..len]))
                    .concat()
            }
            _ => values.to_vec(),
        };
        let bias = problem.has_bias.then(|| -> Result<_> {
            let values = random_values(output, n, random);
            Ok([plain(output, [1, n], &values)?, plain(output, [1, n], &in_columns(&values, 1))?])
        });
        let (bias, of_d) = (bias.transpose()?, (output, [m, problem.columns()]));
        let c = problem
            .has_residual
            .then(|| Matrix::new(of_d, place(), &random_values(output, m * n, random), stream));
        let (c, d) = (
            c.transpose()?,
            Matrix::new(of_d, Placing { is_column_major: false, ..place() }, &[], stream)?,
        );
        let exact = match weights {
            Weights::Sparse(element) => [input, element],
            Weights::DenseFp8 { has_block_scales: false } => [input, E4m3],
            _ => [F32; 2],
        };
        let values =
            [plain(exact[0], [m, k], &of_x)?, plain(exact[1], [n, k], &in_columns(&of_w, k))?];
        Ok(Self { profiler, problem, x, weight, bytes, block_scales, bias, c, d, values })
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
        let verdict = self.reference()?.check(stream, self.d.any()?)?;
        if !self.d.has_intact_padding(stream)? {
            return Err(Error::Overrun(who));
        }
        if verdict.passed() { Ok(()) } else { Err(Error::Wrong { who, verdict: verdict.into() }) }
    }

    /// The median seconds of a call, among calls in a graph that take turns on copies of the weights.
    pub fn time(&self, (kernel, split): Choice) -> Result<f64> {
        let (stream, count) =
            (self.profiler.stream(), ROTATED_BYTES.div_ceil(self.bytes.len().max(1)));
        if self.profiler.device().is_emulator() {
            return Err(Error::Untimed);
        }
        let copies =
            (0..count.clamp(2, MOST_COPIES)).map(|_| Buffer::from_slice(stream, &self.bytes));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let run = |index: usize| -> Result<()> {
            let call = self.call(Some(copies[index].as_slice().address() as _))?;
            Ok(kernel.run(call.split(split), stream).map(drop)?)
        };
        // The first run waits for the compiler.
        run(0)?;
        let graph = Graph::capture(stream, copies.len(), run)?;
        // SAFETY: the copies and the trial outlive the replays, each of which is waited for.
        let seconds = (0..REPLAYS).map(|_| unsafe { graph.time(stream) });
        Ok(median(seconds.collect::<Result<Vec<_>>>()?))
    }

    /// The library's problem, with W in a `copy` of its bytes if there is one.
    fn call(&self, copy: Option<*const u8>) -> Result<gemm::Problem<'_>> {
        let ([_, n, k], x, c, d) =
            (self.problem.size, self.x.raw(), self.c.as_ref().map(Matrix::raw), self.d.raw());
        // SAFETY: the trial owns the matrices, and only the profiler's stream uses them.
        let mut call = unsafe {
            match &self.weight {
                Weight::Packed(layout, bytes) => {
                    let start = copy.unwrap_or(bytes.as_slice().address() as _);
                    gemm::Problem::from_raw_weight(x, (*layout, start), c, d)
                }
                Weight::Dense(own) => {
                    let b = copy.map_or(own.raw(), |it| {
                        RawMatrix::new(E4m3, it.cast(), [k, n], ColumnMajor, k)
                    });
                    gemm::Problem::from_raw([x, b], c, d, 1)
                }
            }
        };
        if let Some([a, b]) = &self.block_scales {
            call = call.block_scales(a.floats()?, b.floats()?);
        }
        if let Some([bias, _]) = &self.bias {
            // SAFETY: as above, and the bias has n elements of D's type.
            call = with_element!(self.problem.output, T => call.bias(unsafe { Slice::<T>::from_raw(bias.start().cast(), n) }));
        }
        Ok(self.problem.with_options(call))
    }

    fn reference(&self) -> Result<Gemm<'_>> {
        let Problem { weights, input, activation, gate, math, .. } = self.problem;
        let mut gemm = Gemm::untyped(self.values[0].any()?, self.values[1].any()?.t())?;
        gemm = match weights {
            // The offset is rounded twice, and is about as large as a weight.
            Weights::Gguf(GgufKind::Q4_K) => gemm.rounded_b(input, 3),
            _ if weights.is_quantized() => gemm.rounded_b(input, 1),
            _ if input.is_fp8() && math == Math::Fp8Sums => gemm.accumulator(Accumulator::ShortFp8),
            _ if input.is_fp8() => gemm.accumulator(Accumulator::PromotedFp8),
            _ => gemm,
        };
        if let Some(c) = &self.c {
            gemm = gemm.add(1.0, c.any()?);
        }
        if let Some([_, bias]) = &self.bias {
            gemm = gemm.bias(bias.any()?);
        }
        let function = match activation {
            Some(Activation::Relu) => falchion_reference::Activation::Relu,
            Some(Activation::Gelu) => falchion_reference::Activation::Gelu,
            Some(Activation::GeluTanh) => falchion_reference::Activation::GeluTanh,
            Some(Activation::FastGeluTanh) => falchion_reference::Activation::FastGeluTanh,
            Some(Activation::Silu) => falchion_reference::Activation::Silu,
            _ => falchion_reference::Activation::Identity,
        };
        Ok(if gate.is_some() { gemm.gated(function) } else { gemm.activation(function) })
    }
}
