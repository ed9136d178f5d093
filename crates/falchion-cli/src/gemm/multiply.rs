//! The work on the device. It is compiled once for each choice of types, so it is kept short.

use anyhow::{Context, Result};
use falchion::gemm;
use falchion::{Activation, BatchStrides, DeviceMatrix, Error, Launched, Stream};
use falchion_core::c64;
use falchion_profiler::internal::with_arithmetic_of;
use falchion_reference::Verdict;

use super::device::Session;
use super::layer;
use super::number::Number;
use super::operand::Operand;
use super::problem::Problem;
use super::shape::Shape;
use super::stack::Stack;
use super::survey::Survey;

/// A side this long already rules out the kernels for vectors and those for tiny products.
const LONGEST_STAND_IN: usize = 257;

pub struct Product {
    pub launched: Launched,
    pub verdict: Option<Verdict>,
    /// The surveys of A and B.
    pub factors: [Survey; 2],
    pub c: Option<Survey>,
    pub bias: Option<Survey>,
    /// The number of elements in D.
    count: usize,
    element: Box<dyn Fn(usize) -> c64>,
}

impl Product {
    /// The elements of D in C order, as the kernel wrote them.
    pub fn values(&self) -> impl Iterator<Item = c64> {
        (0..self.count).map(&self.element)
    }
}

/// Asks for a kernel with small stand-ins for the matrices, which suit the same kernels.
pub fn rehearse<A: Number, B: Number, D: Number>(
    Session { handle, stream }: &Session,
    problem: &Problem,
) -> Result<(), Error> {
    let [m, n] = problem.shape.extent.map(|side| side.min(LONGEST_STAND_IN));
    let (a, b) = (DeviceMatrix::<A>::zeros(stream, m, 1)?, DeviceMatrix::<B>::zeros(stream, 1, n)?);
    let mut d = DeviceMatrix::<D>::zeros(stream, m, n)?;
    let mut stand_in =
        gemm::Problem::new(a.view(), b.view(), d.view_mut()).math(problem.types.math);
    if let Some(split) = problem.split {
        stand_in = stand_in.split(split);
    }
    if problem.is_layer() {
        stand_in = stand_in.activation(Activation::Identity);
    }
    let device = handle.device();
    match problem.kernel {
        Some(kernel) => kernel.plan(&stand_in, device).and_then(|_| kernel.check(device)),
        None => handle.choose(&stand_in).map(drop),
    }
}

/// Reads the operands, multiplies them, and checks the result if that was asked for.
pub fn multiply<A: Number, B: Number, D: Number>(
    Session { handle, stream }: &Session,
    problem: &Problem,
) -> Result<Product> {
    let &Problem { alpha, beta, conjugate: [conjugate_a, conjugate_b], .. } = problem;
    let (shape, batches) = (problem.shape, problem.shape.matrices());
    let mut d = Stack::<D>::zeros(stream, if batches == 0 { Shape::SCALAR } else { shape })
        .with_context(|| format!("cannot hold a {shape} result"))?;
    let (a, survey_of_a) = upload::<A>(stream, &problem.a, batches)?;
    let (b, survey_of_b) = upload::<B>(stream, &problem.b, batches)?;
    let (c, survey_of_c) =
        problem.addend().map(|c| upload::<D>(stream, c, batches)).transpose()?.unzip();
    let bias = problem.bias.as_ref().filter(|_| batches > 0);
    let (bias, survey_of_bias) =
        bias.map(|bias| bias.upload_vector::<D>(stream, shape.extent[1])).transpose()?.unzip();
    let c_stride = c.as_ref().map_or(0, Stack::stride);
    let strides = BatchStrides { a: a.stride(), b: b.stride(), c: c_stride, d: d.stride() };
    let (a, b) = (a.first()?, b.first()?);

    let gemm = handle.gemm(a, b, d.first_mut()?).batched(batches, strides).math(problem.types.math);
    let mut gemm = gemm.alpha(alpha).conjugate(conjugate_a, conjugate_b);
    let reference = falchion_reference::Gemm::new(a, b)
        .batched(batches, [strides.a, strides.b, strides.c, strides.d]);
    let mut reference = reference.wide_alpha(alpha).conjugate(conjugate_a, conjugate_b);
    if let Some(c) = c.as_ref().map(Stack::first).transpose()? {
        gemm = gemm.beta(beta).c(c);
        reference = reference.wide_add(beta, c);
    }
    if let Some(bias) = &bias {
        gemm = gemm.bias(bias);
        reference = reference.bias(bias.as_slice());
    }
    if let Some((computed, checked)) = problem.activation.map(layer::Activation::names) {
        gemm = gemm.activation(computed);
        reference = reference.activation(checked);
    }
    if let Some(split) = problem.split {
        gemm = gemm.split(split);
    }
    if let Some(kernel) = problem.kernel {
        gemm = gemm.kernel(kernel.description().name);
    }
    let launched = gemm.run(stream)?;

    if let Some(kernel) = launched.kernel().and_then(falchion::kernels::find) {
        reference = with_arithmetic_of(kernel.description(), reference);
    }
    let first = d.first()?;
    let verdict = problem.verify.then(|| reference.check(stream, first)).transpose()?;
    let element = d.download(stream)?;
    Ok(Product {
        launched,
        verdict,
        factors: [survey_of_a, survey_of_b],
        c: survey_of_c,
        bias: survey_of_bias,
        count: shape.elements(),
        element: Box::new(move |index| element(index).value()),
    })
}

/// As [`Operand::upload`]. With no batches there is no first matrix to view, so a zero stands in.
fn upload<T: Number>(
    stream: &Stream,
    operand: &Operand,
    batches: usize,
) -> Result<(Stack<T>, Survey)> {
    match batches {
        0 => Ok((Stack::zeros(stream, Shape::SCALAR)?, Survey::new(operand.role, Shape::SCALAR))),
        _ => operand.upload(stream),
    }
}
