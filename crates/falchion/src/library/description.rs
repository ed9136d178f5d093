//! What is fixed about an operation.

use std::ops::RangeInclusive;

use falchion_arch::Arch;
use falchion_gemm::internal::VECTOR_BYTES;
use falchion_gemm::{Description, Features};
use falchion_layout::Matrix;

/// How an operation finds its matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GemmKind {
    /// There is one of each.
    Plain,
    /// Each lies a stride after the one before.
    Batched,
    /// Through arrays of pointers.
    Array,
}

/// How the slices of K are added up. Both ways add them in the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SplitKMode {
    /// In the same kernel, by the last block to finish.
    #[default]
    Serial,
    /// In a second launch.
    Parallel,
}

/// What an [`Operation`](super::Operation) computes, and where it can run.
#[doc(alias = "GemmDescription")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperationDescription {
    /// The kernel's name. Then come the layouts if the kernel takes any order, and `_batched` or `_array`.
    pub name: String,
    /// How the operation finds its matrices.
    pub kind: GemmKind,
    /// The kernel's types, tile, instruction and resources.
    pub kernel: &'static Description,
    /// The orders of A and B. C and D are row-major.
    pub layouts: [Matrix; 2],
    /// The compute capabilities that the operation runs on, such as `80..=u32::MAX`.
    pub capabilities: RangeInclusive<u32>,
    /// The *bytes* that the addresses of A, of B, and of C and D must be multiples of.
    ///
    /// Extents and strides have no such rule. An input whose lines the kernel cannot read where they
    /// lie is first copied to the workspace.
    pub alignments: [usize; 3],
    /// The ways in which the operation can take more than one slice of K, if any.
    pub split_k_modes: &'static [SplitKMode],
}

impl OperationDescription {
    pub(super) fn new(kernel: &'static Description, kind: GemmKind, layouts: [Matrix; 2]) -> Self {
        let (is_tiled, arch) = (kernel.layouts.is_some(), kernel.resources.arch);
        let mut name = kernel.name.to_owned();
        if !is_tiled {
            name.push('_');
            name.extend(layouts.map(|order| if order == Matrix::RowMajor { 't' } else { 'n' }));
        }
        name += match kind {
            GemmKind::Plain => "",
            GemmKind::Batched => "_batched",
            GemmKind::Array => "_array",
        };
        let [a, b, output] =
            [kernel.inputs[0], kernel.inputs[1], kernel.output].map(|element| element.unit_bytes());
        let can_split =
            kind == GemmKind::Plain && kernel.supports.contains(Features::SPLIT_IN_WORKSPACE);
        let newest = if arch == Arch::Sm90a { arch.capability() } else { u32::MAX };
        Self {
            name,
            kind,
            kernel,
            layouts,
            capabilities: arch.capability()..=newest,
            alignments: if is_tiled {
                [VECTOR_BYTES, VECTOR_BYTES, output]
            } else {
                [a, b, output]
            },
            split_k_modes: if can_split {
                &[SplitKMode::Serial, SplitKMode::Parallel]
            } else {
                &[]
            },
        }
    }

    /// Whether the addresses of A and B are whole vectors.
    pub(super) fn has_aligned_inputs(&self) -> bool {
        self.alignments[..2] == [VECTOR_BYTES; 2]
    }
}
