//! What the user is told about a product.

use std::io::{self, Write};

use falchion::Split;
use falchion::gemm::Operand;

use super::multiply::Product;
use super::problem::Problem;

/// Names the kernel, the batches, how K was cut, and the operands that were copied into the form
/// that the kernel takes.
pub fn launch(problem: &Problem, product: &Product, out: &mut dyn Write) -> io::Result<()> {
    let Product { kernel, plan, .. } = product;
    let name = if plan.is_empty() { "none (the result is empty)" } else { kernel.name };
    writeln!(out, "kernel: {name}")?;
    if let Some(batches) = problem.shape.batches {
        writeln!(out, "batches: {batches}")?;
    }
    match plan.split() {
        Split::None => writeln!(out, "split-k: none"),
        Split::Serial(slices) => writeln!(out, "split-k: serial, up to {slices} slices"),
        Split::Parallel(slices) => writeln!(out, "split-k: parallel, up to {slices} slices"),
        Split::Cluster(slices) => writeln!(out, "split-k: cluster, up to {slices} slices"),
        Split::Stream => writeln!(out, "split-k: stream-K"),
        other => writeln!(out, "split-k: {other:?}"),
    }?;
    match [Operand::A, Operand::B].map(|operand| plan.repacks(operand)) {
        [false, false] => Ok(()),
        [true, false] => writeln!(out, "repacked: A"),
        [false, true] => writeln!(out, "repacked: B"),
        [true, true] => writeln!(out, "repacked: A and B"),
    }
}

pub fn warn(text: &str) {
    // A closed standard error is no reason to fail.
    let _ = writeln!(io::stderr(), "warning: {text}");
}
