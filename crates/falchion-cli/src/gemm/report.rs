//! What the user is told about a product.

use std::io::{self, Write};

use falchion::gemm::Operand;
use falchion::{Launched, Split};

use super::problem::Problem;

/// Names the kernel, the batches, how K was cut, and the operands that were copied into the form
/// that the kernel takes.
pub fn launch(problem: &Problem, launched: &Launched, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "kernel: {}", launched.kernel().unwrap_or("none (the result is empty)"))?;
    if let Some(batches) = problem.shape.batches {
        writeln!(out, "batches: {batches}")?;
    }
    match launched.split() {
        Split::None => writeln!(out, "split-k: none"),
        Split::Serial(slices) => writeln!(out, "split-k: serial, up to {slices} slices"),
        Split::Parallel(slices) => writeln!(out, "split-k: parallel, up to {slices} slices"),
        Split::Cluster(slices) => writeln!(out, "split-k: cluster, up to {slices} slices"),
        Split::Stream => writeln!(out, "split-k: stream-K"),
        other => writeln!(out, "split-k: {other:?}"),
    }?;
    match [Operand::A, Operand::B].map(|operand| launched.repacked(operand)) {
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
