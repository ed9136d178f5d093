//! How far from the true result each contestant may be.

use falchion::gemm::Description;
use falchion::numbers::ElementType;
use falchion::{Arch, Math};
use falchion_reference::{Accumulator, Gemm as Reference, Ties};

use crate::problem::{Epilogue, Problem};

/// Makes `reference` round its inputs as `kernel` does, and allow for the error of its accumulators.
pub fn with_arithmetic_of<'a>(kernel: &Description, reference: Reference<'a>) -> Reference<'a> {
    let is_wgmma = kernel.kind.has_wgmma();
    match kernel.math {
        Math::Tf32 if kernel.resources.arch == Arch::Sm90a => reference.round_to_tf32(Ties::ToEven),
        Math::Tf32 => reference.round_to_tf32(Ties::Away),
        _ if kernel.sum == ElementType::F16 => reference.accumulator(Accumulator::F16),
        _ if is_wgmma && kernel.inputs[0].is_fp8() => {
            reference.accumulator(Accumulator::PromotedFp8)
        }
        _ if kernel.scalar().part() == ElementType::F64 => reference.accumulator(Accumulator::F64),
        _ => reference,
    }
}

/// Makes `reference` allow for the errors of cuBLASLt. With 16-bit results, its residual and SwiGLU
/// start from a rounded A·B.
pub fn with_arithmetic_of_cublas<'a>(problem: &Problem, reference: Reference<'a>) -> Reference<'a> {
    let reference = match problem.epilogue {
        Epilogue::SwiGlu => reference.activation_tolerance(1.0 / 64.0),
        _ if problem.addend_factor().is_some() && problem.output.bits() == 16 => {
            reference.activation_tolerance(1.0 / 128.0)
        }
        _ => reference,
    };
    match problem.math {
        Math::Tf32 => reference.round_to_tf32(Ties::ToEven),
        Math::F16Sums => reference.accumulator(Accumulator::F16),
        _ if problem.inputs[0].is_fp8() => reference.accumulator(Accumulator::PromotedFp8),
        _ => reference,
    }
}

/// Whether D's type is as precise as the accumulators, so that split-K may keep partial sums in it.
#[cfg(any(feature = "cuda", test))]
pub fn output_holds_partial_sums(problem: &Problem) -> bool {
    problem.output.bits() >= 32 || problem.math == Math::F16Sums
}

#[cfg(test)]
mod tests {
    use ElementType::*;

    use super::*;

    #[test]
    fn partial_sums_stay_out_of_an_output_that_is_narrower_than_the_accumulators() {
        let holds = |input, output, math| {
            output_holds_partial_sums(&Problem { output, math, ..Problem::new(input, [8; 3]) })
        };
        for (input, output) in [(Bf16, Bf16), (F16, F16), (E4m3, Bf16), (F32, Bf16), (S8, S8)] {
            assert!(!holds(input, output, Math::Standard), "{input} into {output}");
        }
        for (input, output) in [(Bf16, F32), (F32, F32), (F64, F64), (C32, C32), (S8, S32)] {
            assert!(holds(input, output, Math::Standard), "{input} into {output}");
        }
        assert!(holds(F16, F16, Math::F16Sums));
    }
}
