//! Comparing D with the reference.

use std::ops::Range;

use anyhow::{Result, ensure};
use falchion::gemm::Description;
use falchion::numbers::ElementType;
use falchion::{Activation, Math};
use falchion_reference::{self as reference, Accumulator, Gemm, Ties};

use crate::case::{Batches, Entries, Layer};
use crate::matrix::Matrix;
use crate::operands::Operands;

/// What one call of the reference checks.
struct Part {
    /// The first batch of A, C and D.
    batch: usize,
    /// The first batch of B and of the vectors.
    weights: usize,
    count: usize,
    rows: Range<usize>,
}

impl Operands<'_> {
    /// Waits for the stream, and checks that D is what `kernel` must make it, and that nothing else in
    /// its memory has changed.
    pub fn verify(&self, kernel: &Description) -> Result<()> {
        self.stream.synchronize()?;
        let parts = self.parts();
        for part in parts.iter().filter(|part| part.count > 0 && !part.rows.is_empty()) {
            self.verify_part(part, kernel)?;
        }
        self.d.require_intact(match self.case.batches {
            Batches::Groups(_) => parts.last().map_or(0, |group| group.rows.end),
            _ if self.case.is_empty() => 0,
            _ => usize::MAX,
        })
    }

    /// The reference knows no groups, and its batches share their vectors.
    fn parts(&self) -> Vec<Part> {
        let (m, count) = (self.case.size[0], self.case.batches.count());
        let vectors = self.case.layer.unwrap_or_default().vectors;
        if let Batches::Groups(sizes) = self.case.batches {
            let mut end = 0;
            let group = |(weights, &size): (usize, &u32)| {
                let start = end;
                end = m.min(start + size as usize);
                Part { batch: 0, weights, count: 1, rows: start..end }
            };
            sizes.iter().enumerate().map(group).collect()
        } else if vectors.contains(&Some(Entries::PerBatch)) {
            (0..count).map(|batch| Part { batch, weights: batch, count: 1, rows: 0..m }).collect()
        } else {
            vec![Part { batch: 0, weights: 0, count, rows: 0..m }]
        }
    }

    fn verify_part(&self, part: &Part, kernel: &Description) -> Result<()> {
        let ([alpha, beta], stream) = (self.case.scalars, self.stream);
        let rows_of = |matrix| Matrix::rows(matrix, part.batch, part.rows.clone());
        let mut gemm =
            Gemm::untyped(rows_of(&self.a)?, self.b.batch(part.weights)?)?.wide_alpha(alpha);
        if let Some(c) = &self.c {
            gemm = gemm.wide_add(beta, rows_of(c)?);
        }
        if let Some(bias) = &self.vectors[2] {
            gemm = gemm.bias(bias.batch(part.weights)?);
        }
        if let Some(layer) = self.case.layer {
            gemm = self.with_rest_of_layer(gemm, layer, part)?;
        }
        let matrices = [&self.a, &self.b, self.c.as_ref().unwrap_or(&self.d), &self.d];
        gemm = gemm.batched(part.count, matrices.map(|it| it.place.batch_stride));
        let (gemm, d) = (self.with_arithmetic(gemm, kernel), rows_of(&self.d)?);
        let verdict = match self.case.is_checked_on_host {
            true => gemm.check_on_host(stream, d)?,
            false => gemm.check(stream, d)?,
        };
        let Part { weights, count, rows, .. } = part;
        ensure!(
            verdict.passed(),
            "from batch or group {weights} and row {}: {verdict}",
            rows.start
        );
        let (checked, all) =
            (verdict.checked_elements(), count * rows.len() * self.d.place.extent[1]);
        ensure!(checked == all as u64, "the reference checked {checked} elements of {all}");
        Ok(())
    }

    /// Gives `gemm` all options of the layer but the bias.
    fn with_rest_of_layer<'g>(
        &'g self,
        mut gemm: Gemm<'g>,
        layer: Layer,
        part: &Part,
    ) -> Result<Gemm<'g>> {
        if let Some(scales) = &self.vectors[0] {
            let all = scales.vector(part.weights);
            let rows = if all.len() == 1 { 0..1 } else { part.rows.clone() };
            gemm = gemm.row_scales(all.range(rows)?);
        }
        if let Some(scales) = &self.vectors[1] {
            gemm = gemm.column_scales(scales.vector(part.weights));
        }
        if let Some([least, most]) = layer.clamp {
            gemm = gemm.clamp(least, most);
        }
        let activation = match layer.activation {
            Activation::Identity => reference::Activation::Identity,
            Activation::Relu => reference::Activation::Relu,
            Activation::Gelu => reference::Activation::Gelu,
            Activation::GeluTanh => reference::Activation::GeluTanh,
            Activation::FastGeluTanh => reference::Activation::FastGeluTanh,
            Activation::Silu => reference::Activation::Silu,
            other => panic!("the harness does not expect {other:?}"),
        };
        Ok(if layer.is_gated { gemm.gated(activation) } else { gemm.activation(activation) })
    }

    /// Tells the reference how `kernel` computes what the case asks for.
    fn with_arithmetic<'g>(&self, gemm: Gemm<'g>, kernel: &Description) -> Gemm<'g> {
        let gemm = gemm.conjugate(self.case.conjugate[0], self.case.conjugate[1]);
        let gemm = if self.case.is_exact { gemm.exact() } else { gemm };
        match self.case.math {
            Math::Tf32 if kernel.resources.arch == falchion::Arch::Sm90a => {
                gemm.round_to_tf32(Ties::ToEven)
            }
            Math::Tf32 => gemm.round_to_tf32(Ties::Away),
            Math::F16Sums => gemm.accumulator(Accumulator::F16),
            Math::Xor => gemm.xor(),
            _ if kernel.inputs[0].is_fp8() => gemm.accumulator(Accumulator::PromotedFp8),
            _ if kernel.scalar() == ElementType::F64 => gemm.accumulator(Accumulator::F64),
            _ => gemm,
        }
    }
}
