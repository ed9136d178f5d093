//! Turns the description of a product into the problem that the host and the kernels take.

use falchion_core::{ElementType, c64};
use falchion_runtime::Stream;

use super::Gemm;
use crate::any_matrix::AnyMatrix;
use crate::error::Error;
use crate::format::{Encoding, Format};
use crate::matrix::{Matrix, Problem};
use crate::options::{Accumulator, Packed, Ties};
use crate::rule::{Rule, TRUNCATION_TERMS};

const MAX_BATCHES: usize = i32::MAX as usize;

impl Gemm<'_> {
    pub(super) fn extent(&self) -> [usize; 2] {
        [self.a.extent[0], self.b_transposed.extent[0]]
    }

    /// The extent of D, where a gate makes one column of two.
    pub(super) fn result_extent(&self) -> [usize; 2] {
        let [m, n] = self.extent();
        [m, if self.layer.is_gated { n / 2 } else { n }]
    }

    pub(super) fn is_complex(&self) -> bool {
        let mut operands = [&self.a, &self.b_transposed].into_iter().chain(&self.c);
        operands.any(AnyMatrix::is_complex) || self.alpha.im != 0.0 || self.beta.im != 0.0
    }

    /// The number of terms, if the operands' extents agree on it.
    fn depth(&self) -> Result<usize, Error> {
        let ([m, k], [n, b_rows]) = (self.a.extent, self.b_transposed.extent);
        if k != b_rows {
            let message = format!("A is {m}×{k}, so B needs {k} rows, but it is {b_rows}×{n}");
            return Err(Error::MismatchedShapes(message));
        }
        if let Some(c) = &self.c {
            c.require_unpacked()?;
            c.require_extent("C", [m, n], "A·B")?;
        }
        let Some((kind, terms)) = self.packed else { return Ok(k) };
        let (bytes, name) = (terms.div_ceil(kind.per_byte()), kind.element_type());
        if bytes != k {
            let message = format!("{terms} terms of {name} take {bytes} bytes, but A is {m}×{k}");
            return Err(Error::MismatchedShapes(message));
        }
        Ok(terms)
    }

    /// Checks that the inputs hold every batch.
    fn require_batches(&self) -> Result<(), Error> {
        let (count, [a, b, c, _]) = (self.batches, self.batch_strides);
        if count > MAX_BATCHES {
            let message = format!("there can be {MAX_BATCHES} batches, not {count}");
            return Err(Error::InvalidBatches(message));
        }
        self.a.require_batches("A", count, a)?;
        self.b_transposed.require_batches("B", count, b)?;
        self.c.as_ref().map_or(Ok(()), |operand| operand.require_batches("C", count, c))
    }

    pub(super) fn problem(
        &self,
        stream: &Stream,
        has_integer_result: bool,
    ) -> Result<Problem, Error> {
        let k = self.depth()?;
        self.require_batches()?;
        let [a_stride, b_stride, c_stride, _] = self.batch_strides;
        let has_product = self.alpha != c64::ZERO && k > 0;
        let (alpha, depth) = if has_product { (self.alpha, k as u64) } else { (c64::ZERO, 0) };
        let a = self.factor(&self.a, a_stride, stream, depth)?;
        let b_transposed = self.factor(&self.b_transposed, b_stride, stream, depth)?;
        let c = match &self.c {
            Some(c) if self.beta != c64::ZERO => c.matrix(stream, c_stride)?,
            _ => Matrix { rows: 0, ..a },
        };
        let (layer, vectors) = self.lower_layer(stream, Matrix { rows: 0, ..a })?;
        let is_all_whole = !layer.is_present
            && c.format.is_integer()
            && alpha.re.fract() == 0.0
            && self.beta.re.fract() == 0.0;
        let is_integer_sum = a.format.is_integer() && b_transposed.format.is_integer();
        let (sum_roundings, epilogue_roundings) = match is_integer_sum {
            _ if self.is_exact => (0.0, 0.0),
            true if has_integer_result && is_all_whole => (0.0, 0.0),
            // One more, for the conversion of the sum.
            true => (0.0, self.epilogue_roundings() + 1.0),
            false => {
                let terms =
                    if a.is_complex && b_transposed.is_complex { 2.0 } else { 1.0 } * depth as f64;
                let short_sums = self.accumulator.short_sum_roundings(depth);
                let rounded = self.term_error / self.accumulator.precision().roundoff;
                (terms + TRUNCATION_TERMS + short_sums + rounded, self.epilogue_roundings())
            }
        };
        let inputs = [self.a.element_type, self.b_transposed.element_type];
        let rule = Rule {
            alpha: [alpha.re, alpha.im],
            beta: [self.beta.re, self.beta.im],
            depth,
            precision: self.accumulator.precision(),
            sum_roundings,
            epilogue_roundings,
            subnormals: self.accumulator.subnormals(inputs, depth, sum_roundings),
            is_complex: self.is_complex(),
            is_xor: matches!(self.packed, Some((Packed::B1Xor, _))),
        };
        Ok(Problem { a, b_transposed, c, vectors, rule, layer, batches: self.batches as u64 })
    }

    /// A or Bᵀ, as the product reads it.
    fn factor(
        &self,
        operand: &AnyMatrix<'_>,
        batch_stride: usize,
        stream: &Stream,
        depth: u64,
    ) -> Result<Matrix, Error> {
        let mut matrix = Matrix { columns: depth, ..operand.matrix(stream, batch_stride)? };
        if let (Some(ties), ElementType::F32 | ElementType::C32) =
            (self.tf32_ties, operand.element_type)
        {
            let encoding = match ties {
                Ties::ToEven => Encoding::F32AsTf32TiesToEven,
                Ties::Away => Encoding::F32AsTf32TiesAway,
            };
            matrix.format = Format { encoding, fraction_bits: 10, ..matrix.format };
        }
        Ok(matrix)
    }

    /// The roundings of α·x, of β·c and of their sum: a term meets two, or four if they are complex,
    /// and one for each vector of a layer.
    fn epilogue_roundings(&self) -> f64 {
        let roundings =
            if self.is_complex() { 4.0 } else { 2.0 + self.layer.vector_count() as f64 };
        // The reference scales in `f64` too, and rounds its sum and the ends of the interval.
        if self.accumulator == Accumulator::F64 { 2.0 * roundings + 2.0 } else { roundings }
    }
}
