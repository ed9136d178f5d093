//! The work on the device. It is compiled once for each choice of types, so it is kept short.

use anyhow::{Context, Result};
use falchion::gemm::{self, Description, Kind};
use falchion::{DeviceMatrix, Error, Launched, Math};
use falchion_core::{ElementType, c64};
use falchion_reference::{Accumulator, Ties, Verdict};

use super::device::Session;
use super::factor::is_scaled_in_f64;
use super::number::{Number, is_fp8};
use super::problem::Problem;

pub struct Product {
    pub launched: Launched,
    pub verdict: Option<Verdict>,
    /// The largest magnitudes in A, B and C. NaN counts as infinite.
    pub largest: [f64; 3],
    /// The elements of D, row after row.
    pub values: Box<dyn Iterator<Item = c64>>,
}

/// Asks for a kernel with tiny stand-ins for the matrices, which are vectors if those are.
pub fn rehearse<A: Number, B: Number, D: Number>(
    Session { handle, stream }: &Session,
    problem: &Problem,
) -> Result<(), Error> {
    let [m, n] = problem.extent().map(|extent| extent.min(2));
    let (a, b) = (DeviceMatrix::<A>::zeros(stream, m, 1)?, DeviceMatrix::<B>::zeros(stream, 1, n)?);
    let mut d = DeviceMatrix::<D>::zeros(stream, m, n)?;
    let stand_in = gemm::Problem::new(a.view(), b.view(), d.view_mut()).math(problem.types.math);
    match problem.kernel {
        Some(kernel) => kernel.plan(&stand_in).and_then(|_| kernel.check(handle.device())),
        None => handle.choose(&stand_in).map(drop),
    }
}

/// Reads the operands, multiplies them, and checks the result if that was asked for.
pub fn multiply<A: Number, B: Number, D: Number>(
    Session { handle, stream }: &Session,
    problem: &Problem,
) -> Result<Product> {
    let &Problem { alpha, beta, conjugate: [conjugate_a, conjugate_b], .. } = problem;
    let [m, n] = problem.extent();
    let mut d = DeviceMatrix::<D>::zeros(stream, m, n)
        .with_context(|| format!("cannot hold a {m}×{n} result"))?;
    let (a, b) = (problem.a.upload::<A>(stream)?, problem.b.upload::<B>(stream)?);
    let c = problem.addend().map(|c| c.upload::<D>(stream)).transpose()?;

    let gemm = handle.gemm(a.view(), b.view(), d.view_mut()).math(problem.types.math);
    let mut gemm = gemm.alpha(alpha).conjugate(conjugate_a, conjugate_b);
    let reference = falchion_reference::Gemm::new(a.view(), b.view());
    let mut reference = reference.wide_alpha(alpha).conjugate(conjugate_a, conjugate_b);
    if let Some(c) = &c {
        gemm = gemm.beta(beta).c(c.view());
        reference = reference.wide_add(beta, c.view());
    }
    if let Some(kernel) = problem.kernel {
        gemm = gemm.kernel(kernel.description().name);
    }
    let launched = gemm.run(stream)?;

    if let Some(kernel) = launched.kernel().and_then(falchion::kernels::find) {
        reference = with_arithmetic_of(kernel.description(), reference);
    }
    Ok(Product {
        launched,
        verdict: problem.verify.then(|| reference.check(stream, d.view())).transpose()?,
        largest: [a.largest, b.largest, c.as_ref().map_or(0.0, |c| c.largest)],
        values: Box::new(d.to_vec(stream)?.into_iter().map(D::value)),
    })
}

/// Makes `reference` round its inputs as `kernel` does, and allow for the error of its sums.
fn with_arithmetic_of<'a>(
    kernel: &Description,
    reference: falchion_reference::Gemm<'a>,
) -> falchion_reference::Gemm<'a> {
    let is_wgmma = kernel.kind == Kind::WarpSpecialized;
    match kernel.math {
        Math::Tf32 => reference.round_to_tf32(if is_wgmma { Ties::ToEven } else { Ties::Away }),
        _ if kernel.sum == ElementType::F16 => reference.accumulator(Accumulator::F16),
        _ if is_wgmma && is_fp8(kernel.inputs[0]) => {
            reference.accumulator(Accumulator::PromotedFp8)
        }
        _ if is_scaled_in_f64(kernel.output) => reference.accumulator(Accumulator::F64),
        _ => reference,
    }
}
