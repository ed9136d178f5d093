//! The work itself, once the types are known.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use falchion::DeviceMatrix;
use falchion_core::{ElementType, Float};

use super::device::Session;
use super::problem::Problem;
use super::{Arguments, result_file};

/// Multiplies with A and B as `Input`, and C and D as `Output`; then verifies, saves and reports.
pub fn multiply<Input: Float, Output: Float>(
    Session { handle, stream }: &Session,
    problem: &Problem,
    arguments: &Arguments,
    out: &mut dyn Write,
) -> Result<()> {
    let (alpha, beta, [m, n]) =
        (arguments.alpha, problem.beta, [problem.a.extent[0], problem.b.extent[1]]);
    let (a, b) = (problem.a.upload::<Input>(stream)?, problem.b.upload::<Input>(stream)?);
    let c = problem.c.as_ref().filter(|_| beta != 0.0);
    let c = c.map(|c| c.upload::<Output>(stream)).transpose()?;
    let mut d = DeviceMatrix::<Output>::zeros(stream, m, n)
        .with_context(|| format!("cannot hold a {m}×{n} result"))?;

    let mut gemm = handle.gemm(a.view(), b.view(), d.view_mut()).alpha(alpha);
    let mut reference = falchion_reference::Gemm::new(a.view(), b.view()).alpha(alpha);
    if let Some(c) = &c {
        gemm = gemm.beta(beta).c(c.view());
        reference = reference.add(beta, c.view());
    }
    let kernel = gemm.run(stream)?.kernel();
    writeln!(out, "kernel: {}", kernel.unwrap_or("none (the result is empty)"))?;

    if arguments.verify {
        let verdict = reference.check(stream, d.view())?;
        ensure!(verdict.passed(), "verification failed, so nothing was saved: {verdict}");
        writeln!(out, "verified: {verdict}")?;
    }

    let elements = d.to_vec(stream)?;
    let saved_type = result_file::save(&arguments.out, [m, n], &elements)?;
    let widened = if saved_type == Output::TYPE { "" } else { ", widened to f32" };
    writeln!(out, "saved: {} ({m}×{n} {}{widened})", arguments.out.display(), Output::TYPE)?;
    if a.is_finite && b.is_finite && c.as_ref().is_none_or(|c| c.is_finite) {
        warn_of_overflow(&elements);
    }
    Ok(())
}

/// Says so if finite operands gave elements that are not finite.
fn warn_of_overflow<T: Float>(elements: &[T]) {
    let count = elements.iter().filter(|element| !element.to_f32().is_finite()).count();
    if count > 0 {
        let (all, name) = (elements.len(), T::TYPE);
        let cure = if name == ElementType::F16 { "; --out-type f32 has a wider range" } else { "" };
        // The result is saved, so a closed standard error is no reason to fail.
        let _ =
            writeln!(io::stderr(), "warning: {count} of {all} elements overflowed {name}{cure}");
    }
}
