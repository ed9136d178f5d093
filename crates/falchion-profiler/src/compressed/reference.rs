//! The reference for a product's operands.

use falchion::packed::GgufKind;
use falchion::{Activation, Math};
use falchion_reference::{Accumulator, Gemm};

use super::operands::Operands;
use super::{Problem, Weights};
use crate::error::Result;
use crate::values::for_reference;

impl Operands {
    /// The reference for one batch or group.
    pub fn reference(&self, problem: &Problem, member: usize) -> Result<Gemm<'_>> {
        let Problem { weights, size: [_, n, _], input, activation, gate, math, .. } = *problem;
        let Operands { rows, values: [x, w], c, bias, .. } = self;
        let (rows, columns) = (&rows[member], member * n..(member + 1) * n);
        let mut gemm = Gemm::untyped(x.part(rows.clone()).any()?, w.part(columns).t().any()?)?;
        gemm = match weights {
            // The offset is rounded twice, and is about as large as a weight.
            Weights::Gguf(GgufKind::Q4_K) => gemm.rounded_b(input, 3),
            _ if weights.is_quantized() => gemm.rounded_b(input, 1),
            _ if input.is_fp8() && math == Math::Fp8Sums => gemm.accumulator(Accumulator::ShortFp8),
            _ if input.is_fp8() => gemm.accumulator(Accumulator::PromotedFp8),
            _ => gemm,
        };
        if let Some(c) = c {
            gemm = gemm.add(1.0, c.part(rows.clone()).any()?);
        }
        if let Some([_, bias]) = bias {
            gemm = gemm.bias(bias.part(member..member + 1).any()?);
        }
        let function = for_reference(activation.unwrap_or(Activation::Identity));
        Ok(if gate.is_some() { gemm.gated(function) } else { gemm.activation(function) })
    }
}
