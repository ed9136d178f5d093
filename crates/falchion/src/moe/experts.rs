//! One product's weights, for all experts.

use falchion_core::{Element, Stored, e4m3};
use falchion_epilogue::fusion::{Matrix, Vector};
use falchion_gemm::packed::WeightView;
use falchion_gemm::{Error, Operand, Problem};
use falchion_runtime::{MatrixView, MatrixViewMut, Slice};

/// The rows and the columns of an 8-bit weight that share a scale.
pub(super) const BLOCK: usize = 128;

/// A weight of n rows and k columns for each expert of a [`Moe`](super::Moe) whose activations are `T`.
///
/// Kernels read the weights as they are, and never widen them in memory.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Experts<'a, T> {
    pub(super) count: usize,
    weights: Weights<'a, T>,
    /// The stored units from one expert's weight to the next.
    stride: usize,
    bias: Option<MatrixView<'a, T>>,
}

/// The first expert's weight.
#[derive(Clone, Copy, Debug)]
enum Weights<'a, T> {
    Dense(MatrixView<'a, T>),
    /// The codes, and the scales of their transpose.
    BlockFp8(MatrixView<'a, e4m3>, Matrix<'a, f32>),
    Packed(WeightView<'a>),
}

/// The rows that experts multiply: as they are, and the room for their codes and scales.
pub(super) struct Activations<'a, T> {
    pub values: MatrixView<'a, T>,
    pub quantized: (MatrixView<'a, e4m3>, MatrixView<'a, f32>),
}

impl<'a, T: Element + Stored> Experts<'a, T> {
    /// The weights of `count` experts, which lie one below the other in `all`, as those of a packed array of
    /// experts × n × k do.
    pub fn new(all: MatrixView<'a, T>, count: usize) -> Result<Self, Error> {
        let (first, stride) = first_of(all, count, Operand::B)?;
        Ok(Self::strided(first, count, stride))
    }

    /// The weights of `count` experts in either order. The others follow the `first`, `stride` elements apart, in its slice.
    pub fn strided(first: MatrixView<'a, T>, count: usize, stride: usize) -> Self {
        Self { count, weights: Weights::Dense(first), stride, bias: None }
    }

    /// As [`new`](Self::new), for 8-bit floats with a scale for each 128×128 block. Each expert's ⌈n/128⌉ × ⌈k/128⌉
    /// `scales` lie below the previous one's.
    ///
    /// The layer [quantises](crate::Quantize) what they multiply. It needs Hopper, and the feature `block-fp8`.
    pub fn block_fp8(
        codes: MatrixView<'a, e4m3>,
        scales: MatrixView<'a, f32>,
        count: usize,
    ) -> Result<Self, Error> {
        let ((first, stride), (scales, apart)) =
            (first_of(codes, count, Operand::B)?, first_of(scales, count, Operand::BScales)?);
        let weights = Weights::BlockFp8(first, Matrix::batched(scales.t(), apart));
        Ok(Self { count, weights, stride, bias: None })
    }

    /// `count` [packed](crate::packed) weights with one layout, whose bytes follow those of the `first` without a gap.
    pub fn packed(first: impl Into<WeightView<'a>>, count: usize) -> Self {
        let first = first.into();
        Self { count, weights: Weights::Packed(first), stride: first.layout().bytes(), bias: None }
    }

    /// Adds row e of `bias` to each result of expert e.
    pub fn bias(self, bias: MatrixView<'a, T>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// The n and k of each weight.
    pub fn shape(&self) -> [usize; 2] {
        match self.weights {
            Weights::Dense(first) => [first.rows(), first.columns()],
            Weights::BlockFp8(first, _) => [first.rows(), first.columns()],
            Weights::Packed(first) => first.layout().shape(),
        }
    }

    pub(super) fn is_block_fp8(&self) -> bool {
        matches!(self.weights, Weights::BlockFp8(..))
    }

    /// The bias has a row for each expert, and a column for each row of a weight.
    pub(super) fn check_bias(&self, name: &'static str) -> Result<(), Error> {
        let needs = [self.count, self.shape()[0]];
        super::require_shape(
            name,
            self.bias.map_or(needs, |bias| [bias.rows(), bias.columns()]),
            needs,
        )
    }

    /// The product of `rows` in groups of these `sizes` with each one's expert.
    pub(super) fn product(
        &self,
        rows: Activations<'a, T>,
        sizes: Slice<'a, u32>,
        d: MatrixViewMut<'a, T>,
    ) -> Problem<'a> {
        let problem = match (self.weights, rows.quantized) {
            (Weights::Dense(first), _) => Problem::new(rows.values, first.t(), d),
            (Weights::Packed(first), _) => Problem::with_weight(rows.values, first, d),
            (Weights::BlockFp8(first, of_weights), (codes, scales)) => {
                Problem::new(codes, first.t(), d).block_scales(scales, of_weights)
            }
        };
        let problem = problem.grouped(sizes, self.stride);
        match self.bias {
            Some(bias) => problem.bias(Vector::batched(bias)),
            None => problem,
        }
    }
}

/// The first of `count` matrices that lie below each other in `all`, and the elements from each to the next.
fn first_of<T: Stored>(
    all: MatrixView<'_, T>,
    count: usize,
    operand: Operand,
) -> Result<(MatrixView<'_, T>, usize), Error> {
    if count == 0 {
        return Err(Error::InvalidOption(super::NO_EXPERTS));
    }
    if !all.rows().is_multiple_of(count) {
        let needs = all.rows().next_multiple_of(count);
        return Err(Error::mismatch(operand, "number of rows in all experts", all.rows(), needs));
    }
    let rows = all.rows() / count;
    Ok((all.window(0..rows, 0..all.columns())?, rows * all.row_stride()))
}
