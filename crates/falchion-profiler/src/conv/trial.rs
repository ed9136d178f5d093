//! Verifying and timing plans on one convolution's operands.

use falchion::conv::{Channels, Pass};
use falchion::numbers::ElementType::F32;
use falchion::{Buffer, Conv, ConvPlan, Handle};
use falchion_reference::conv as reference;
use fastrand::Rng;

use super::Problem;
use super::tensor::Tensor;
use crate::error::{Error, Result};
use crate::gpu::Graph;
use crate::profiler::Profiler;
use crate::values::for_reference;

/// The limit on the bytes of a tensor.
const MOST_BYTES: usize = 1 << 32;
/// A result that takes more operations than this is checked on a sample of its pixels that takes about so many.
const CHECKED_OPERATIONS: f64 = 1e9;

/// A convolution's operands on the device.
#[derive(Debug)]
pub struct Trial<'a> {
    profiler: &'a Profiler,
    problem: Problem,
    inputs: [Tensor; 2],
    result: Tensor,
    c: Option<Tensor>,
    /// The scales and the bias.
    vectors: [Option<Tensor>; 2],
}

impl<'a> Trial<'a> {
    /// Says why the library or the profiler would refuse `problem`, if so. It allocates nothing.
    pub fn check(profiler: &Profiler, problem: &Problem) -> Result<()> {
        // SAFETY: it is only planned.
        unsafe { problem.raw_call(profiler.handle(), [0; 3]) }?.choose()?;
        let bytes = problem.bytes();
        if bytes.iter().any(|&it| it > MOST_BYTES) {
            return Err(Error::InvalidProblem(format!(
                "a tensor has more than {MOST_BYTES} bytes"
            )));
        }
        profiler.check_emulated(problem.operations(), bytes.iter().sum::<usize>() as u128)
    }

    /// Makes the operands from this `seed`.
    pub fn new(profiler: &'a Profiler, problem: Problem, seed: u64) -> Result<Self> {
        Self::check(profiler, &problem)?;
        let ([first, second, result], random) = (problem.tensors(), &mut Rng::with_seed(seed));
        let mut tensor = |it, flags| Tensor::new(it, flags, random, profiler.stream());
        let (written, channels) = ([true, problem.is_irregular], result.1[result.1.len() - 1]);
        let mut vector = |element, is_there: bool| {
            is_there.then(|| tensor((element, vec![channels]), [true, false])).transpose()
        };
        let vectors = [vector(F32, problem.has_scales)?, vector(result.0, problem.has_bias)?];
        let (inputs, reads_c) =
            ([tensor(first, written)?, tensor(second, written)?], problem.scalars[1] != 0.0);
        let c = problem
            .has_c
            .then(|| tensor(result.clone(), [reads_c, problem.is_irregular]))
            .transpose()?;
        let result = tensor(result, [reads_c && c.is_none(), problem.is_irregular])?;
        Ok(Self { profiler, problem, inputs, result, c, vectors })
    }

    /// The plans among which the profiler's handle chooses, from the best on, or those of the `kernel` with this name.
    pub fn plans(&mut self, kernel: Option<&str>) -> Result<Vec<ConvPlan>> {
        Ok(kernel.into_iter().fold(self.call(None)?, Conv::kernel).rank()?)
    }

    /// Runs the problem with a dirty workspace, and checks the result against the reference, and that nothing else was written.
    pub fn verify(&mut self, plan: &ConvPlan) -> Result<()> {
        let (stream, who) =
            (self.profiler.stream(), plan.kernel().unwrap_or("an empty convolution"));
        self.result.memory.as_mut_slice().copy_from(stream, &self.result.bytes)?;
        let mut workspace = Buffer::from_slice(stream, &vec![u8::MAX; plan.workspace_bytes()])?;
        self.call(None)?.workspace(workspace.as_mut_slice()).run_planned(plan, stream)?;

        let (Self { problem, inputs, result, c, vectors, .. }, got) =
            (&*self, self.result.memory.to_vec(stream)?);
        let axis = |it: &super::Axis| {
            let super::Axis { input, taps, stride, padding: [padding, _], dilation } = *it;
            reference::Axis { input, output: it.output(), taps, stride, padding, dilation }
        };
        let pass = match problem.pass {
            Pass::Forward => reference::Pass::Forward,
            Pass::DataGradient => reference::Pass::DataGradient,
            Pass::WeightGradient => reference::Pass::WeightGradient,
        };
        let types = problem.types.map(super::problem::stored);
        let mut conv = reference::Conv::new(
            pass,
            types,
            problem.images,
            problem.channels,
            problem.axes.iter().map(axis).collect(),
        );
        let [first, second, c] =
            [&inputs[0], &inputs[1], c.as_ref().unwrap_or(result)].map(|it| |at| it.value(at));
        let [scales, bias] = vectors.each_ref().map(|it| it.as_ref().map(|it| |at| it.value(at)));
        conv.alpha = problem.scalars[0];
        conv.c = Some((problem.scalars[1], &c));
        [conv.scales, conv.bias] = [&scales, &bias].map(|it| it.as_ref().map(|it| it as _));
        (conv.activation, conv.range) = (for_reference(problem.activation), problem.range);

        // An odd step meets every class of a stride.
        let step = (problem.operations() / CHECKED_OPERATIONS) as usize | 1;
        let verdict = conv.check([&first, &second], &|at| result.value_in(&got, at), step);
        if !verdict.passed() {
            return Err(Error::Wrong { who, verdict: verdict.into() });
        }
        if result.has_intact_padding(got) { Ok(()) } else { Err(Error::Overrun(who)) }
    }

    /// The median seconds of a call, among calls in a graph that take turns on copies of the inputs.
    pub fn time(&mut self, plan: &ConvPlan) -> Result<f64> {
        let (profiler, stream) = (self.profiler, self.profiler.stream());
        let count = profiler.rotated_copies(self.inputs.iter().map(|it| it.bytes.len()).sum())?;
        let copy = |_| -> Result<_> {
            Ok([
                Buffer::from_slice(stream, &self.inputs[0].bytes)?,
                Buffer::from_slice(stream, &self.inputs[1].bytes)?,
            ])
        };
        let (copies, mut workspace) = (
            (0..count).map(copy).collect::<Result<Vec<_>>>()?,
            Buffer::zeros(stream, plan.workspace_bytes())?,
        );
        let run = |index: usize| {
            Ok(self
                .call(Some(&copies[index]))?
                .workspace(workspace.as_mut_slice())
                .run_planned(plan, stream)?)
        };
        // SAFETY: the copies, the workspace and the trial outlive the call.
        unsafe { Graph::median_seconds(stream, count, run) }
    }

    /// The library's call, with the inputs in these `copies` of their memory if there are any.
    fn call<'b>(&'b mut self, copies: Option<&'b [Buffer<u8>; 2]>) -> Result<Conv<'b, &'b Handle>> {
        let Self { profiler, problem, inputs, result, c, vectors: [scales, bias] } = self;
        let [first, second] = [0, 1]
            .map(|it| inputs[it].view(copies.map_or(&inputs[it].memory, |copies| &copies[it])));
        let mut call = problem.call(profiler.handle(), [first?, second?], result.view_mut()?);
        if let Some(c) = c {
            call = call.c(c.view(&c.memory)?);
        }
        if let Some(scales) = scales {
            call = call.scales(Channels::untyped(F32, scales.elements()?));
        }
        if let Some(bias) = bias {
            call = call.bias(Channels::untyped(problem.types[2], bias.elements()?));
        }
        Ok(call)
    }
}
