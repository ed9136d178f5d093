//! What the user is told about a product.

use std::io::{self, Write};

use falchion::gemm::Operand;
use falchion::{Launched, Split};
use falchion_core::ElementType;

use super::number::is_integer;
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

/// Warns if finite operands, with these `largest` magnitudes, left the range of the result's type.
/// `extremes` counts the result's elements that are not finite, or are an integer type's limit.
pub fn warn_of_overflow(problem: &Problem, largest: [f64; 3], extremes: usize) {
    let (k, output) = (problem.k, problem.types.output);
    let count = format!("{extremes} of {} elements", problem.shape.elements());
    let cure = match output {
        ElementType::F16 => "; --out-type f32 has a wider range",
        ElementType::S8 | ElementType::U8 => "; --out-type s32 has a wider range",
        _ => "",
    };
    if is_integer(problem.types.inputs[0]) && k as f64 * largest[0] * largest[1] > i32::MAX.into() {
        warn(&format!("sums of {k} such terms can overflow s32; --type f64 keeps them exact"));
    }
    if extremes > 0 && is_integer(output) {
        warn(&format!("{count} are at a limit of {output}, where results saturate{cure}"));
    } else if extremes > 0 && largest.iter().all(|magnitude| magnitude.is_finite()) {
        warn(&format!("{count} overflowed {output}{cure}"));
    }
}

fn warn(text: &str) {
    // The result is saved, so a closed standard error is no reason to fail.
    let _ = writeln!(io::stderr(), "warning: {text}");
}
