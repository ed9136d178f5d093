//! The work on the device.

use anyhow::{Context, Result};
use falchion::gemm::{self, Description, Plan};
use falchion::runtime::Slice;
use falchion::{BatchStrides, Stream};
use falchion_core::{ElementType, c64, with_element};
use falchion_profiler::internal::with_arithmetic_of;
use falchion_reference::{AnyMatrix, Verdict};

use super::layer;
use super::operand::Operand;
use super::problem::Problem;
use super::shape::Shape;
use super::stack::Stack;
use super::survey::Survey;
use crate::session::Session;

pub struct Product {
    pub kernel: &'static Description,
    pub plan: Plan,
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

/// Reads the operands, multiplies them into a D of the `written` type, and checks the result if that
/// was asked for.
pub fn multiply(
    Session { handle, stream }: &Session,
    problem: &Problem,
    written: ElementType,
) -> Result<Product> {
    let &Problem { alpha, beta, conjugate: [conjugate_a, conjugate_b], types, .. } = problem;
    let (shape, batches) = (problem.shape, problem.shape.matrices());
    let mut d = Stack::zeros(stream, written, if batches == 0 { Shape::SCALAR } else { shape })
        .with_context(|| format!("cannot hold a {shape} result"))?;
    let (a, survey_of_a) = upload(stream, &problem.a, types.inputs[0], batches)?;
    let (b, survey_of_b) = upload(stream, &problem.b, types.inputs[1], batches)?;
    let (c, survey_of_c) =
        problem.addend().map(|c| upload(stream, c, written, batches)).transpose()?.unzip();
    let (bias, n) = (problem.bias.as_ref().filter(|_| batches > 0), shape.extent[1]);
    let (bias, survey_of_bias) =
        bias.map(|bias| bias.upload_vector(stream, written, n)).transpose()?.unzip();
    let c_stride = c.as_ref().map_or(0, Stack::stride);
    let strides = BatchStrides { a: a.stride(), b: b.stride(), c: c_stride, d: d.stride() };

    let (inputs, raw_d) = ([a.raw(stream)?, b.raw(stream)?], d.raw_mut(stream)?);
    let raw_c = c.as_ref().map(|c| c.raw(stream)).transpose()?;
    // SAFETY: each stack is a buffer of its own that was just claimed for the stream. It holds a matrix
    // for every batch, or else one that all batches share.
    let gemm = unsafe { gemm::Problem::from_raw(inputs, raw_c, raw_d, 1) };
    let gemm = gemm.batched(batches, strides).math(types.math);
    let mut gemm = gemm.alpha(alpha).conjugate(conjugate_a, conjugate_b);
    let reference = falchion_reference::Gemm::untyped(a.first()?, b.first()?)?
        .batched(batches, [strides.a, strides.b, strides.c, strides.d]);
    let mut reference = reference.wide_alpha(alpha).conjugate(conjugate_a, conjugate_b);
    if let Some(c) = &c {
        gemm = gemm.beta(beta);
        reference = reference.wide_add(beta, c.first()?);
    }
    if let Some(bias) = &bias {
        let start = bias.as_slice().device_ptr(stream)?;
        // SAFETY: the buffer has n elements of this type, and was just claimed for the stream.
        gemm = unsafe {
            with_element!(written, T => gemm.bias(Slice::<T>::from_raw(start.cast(), n)))
        };
        reference = reference.bias(AnyMatrix::row(written, bias.as_slice())?);
    }
    if let Some((computed, checked)) = problem.activation.map(layer::Activation::names) {
        gemm = gemm.activation(computed);
        reference = reference.activation(checked);
    }
    if let Some(split) = problem.split {
        gemm = gemm.split(split);
    }
    let (kernel, gemm) = match problem.kernel {
        Some(kernel) => (kernel, gemm),
        None => {
            let (kernel, plan) = handle.choose(&gemm)?;
            (kernel, gemm.split(plan.split()))
        }
    };
    let plan = kernel.run(gemm, stream)?;

    let (reference, first) = (with_arithmetic_of(kernel.description(), reference), d.first()?);
    let verdict = problem.verify.then(|| reference.check(stream, first)).transpose()?;
    Ok(Product {
        kernel: kernel.description(),
        plan,
        verdict,
        factors: [survey_of_a, survey_of_b],
        c: survey_of_c,
        bias: survey_of_bias,
        count: shape.elements(),
        element: Box::new(d.download(stream)?),
    })
}

/// Uploads `operand` as `element`. With no batches there is no first matrix to view, so a zero stands in.
fn upload(
    stream: &Stream,
    operand: &Operand,
    element: ElementType,
    batches: usize,
) -> Result<(Stack, Survey)> {
    if batches > 0 {
        return operand.upload(stream, element);
    }
    Ok((Stack::zeros(stream, element, Shape::SCALAR)?, Survey::new(operand.role, Shape::SCALAR)))
}
