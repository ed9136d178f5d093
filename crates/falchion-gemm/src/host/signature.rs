//! What the plans for a problem depend on.

use falchion_core::GemmCoord;
use falchion_packed::WeightLayout;

use super::checks::RawProblem;
use super::groups::RawGroups;
use super::indexed::StandIns;
use super::triangles::Triangles;
use super::{Math, RawMatrix, Split};

/// Problems with the same signature get the same plan from each kernel, on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    size: GemmCoord,
    batches: u32,
    /// The groups, without their address.
    groups: Option<RawGroups>,
    stand_ins: StandIns,
    triangles: Triangles,
    gathered: Option<RawMatrix>,
    /// A, Bᵀ and D, with only the alignment of their addresses.
    matrices: [RawMatrix; 3],
    /// Whether the problem has a D, scalars, fused linear options, pairs of columns, a stacked gate, a heavy
    /// activation and interleaved matrices, whether it is batch-invariant, whether it has block scales, a
    /// quantised D and more than a bias, and whether it changes nothing.
    features: [bool; 12],
    weight: Option<WeightLayout>,
    wishes: (Math, Option<Split>, Option<u32>, Option<bool>),
}

impl RawProblem {
    /// What its plans depend on.
    pub fn signature(&self) -> Signature {
        let Self {
            size,
            batches,
            groups,
            stand_ins,
            gathered,
            reads_indices: _,
            inputs: [a, b],
            sources: _,
            triangles,
            c: _,
            d,
            has_d,
            weight,
            has_block_scales,
            is_quantized,
            scalars: _,
            has_scalars,
            has_layer,
            is_paired,
            has_more_than_bias,
            is_stacked,
            activation: _,
            form: _,
            has_whole_columns: _,
            math,
            split,
            multiprocessors,
            is_transposed,
            is_interleaved,
            is_batch_invariant,
        } = *self;
        Signature {
            size,
            batches,
            groups: groups.map(|groups| RawGroups { address: 0, ..groups }),
            stand_ins,
            triangles,
            gathered: gathered.map(RawMatrix::anywhere),
            matrices: [a, b, d].map(RawMatrix::anywhere),
            features: [
                has_d,
                has_scalars,
                has_layer,
                is_paired,
                is_stacked,
                self.has_heavy_activation(),
                is_interleaved,
                is_batch_invariant,
                has_block_scales,
                is_quantized,
                has_more_than_bias,
                self.keeps_diagonal(),
            ],
            weight,
            wishes: (math, split, multiprocessors, is_transposed),
        }
    }
}
