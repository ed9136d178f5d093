//! What the user is told about a product.

use std::io::{self, Write};

use falchion::Launched;
use falchion::gemm::Operand;
use falchion_core::ElementType;

use super::number::is_integer;
use super::problem::Problem;

/// Names the kernel, and the operands that were copied into the form that it takes.
pub fn launch(launched: &Launched, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "kernel: {}", launched.kernel().unwrap_or("none (the result is empty)"))?;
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
    let ([m, n], output) = (problem.extent(), problem.types.output);
    let count = format!("{extremes} of {} elements", m * n);
    let cure = match output {
        ElementType::F16 => "; --out-type f32 has a wider range",
        ElementType::S8 | ElementType::U8 => "; --out-type s32 has a wider range",
        _ => "",
    };
    let k = problem.a.extent[1];
    if is_integer(output) && k as f64 * largest[0] * largest[1] > i32::MAX.into() {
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
