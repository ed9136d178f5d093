//! A kernel's configuration, as a value.

use std::fmt;

use falchion_arch::Resources;
use falchion_arch::mma::Operation;
use falchion_arch::wgmma::Major;
use falchion_core::{Element, ElementType, GemmCoord, MatrixCoord};
use falchion_layout::Matrix;
use falchion_packed::Room;
use falchion_threadblock::GemmConfig;
use falchion_threadblock::tile_iterator::GemmOperand;
use falchion_warp::TiledMma;

use super::prepare::FromJob;
use super::reductions::Reductions;
use super::variants::Open;
use super::{Features, Math};

/// How a kernel moves its operands. It is a label: what a kernel can do is in [`Description::supports`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Through registers into two stages.
    DoubleBuffered,
    /// By `cp.async` into several stages.
    Multistage,
    /// In one of those two ways, but each tile has blocks of its own, which add its slices of K in their cluster.
    Clustered,
    /// By TMA, from a producer warp.
    #[doc(alias("KernelTmaWarpSpecializedCooperative", "persistent"))]
    WarpSpecialized,
    /// By TMA too, but each tile has blocks of its own, which add its slices of K in their cluster.
    Compact,
    /// Straight into registers, for m = 1 or n = 1.
    #[doc(alias = "Gemv")]
    MatrixVector,
    /// Straight into registers too, for batches whose D has at most 256 elements. A block takes several.
    Tiny,
    /// With K in groups, as an [`InterleavedKernel`](crate::interleaved::InterleavedKernel) takes them.
    Interleaved,
}

impl Kind {
    /// Whether such a kernel uses Hopper's TMA and `wgmma`.
    pub const fn has_wgmma(self) -> bool {
        matches!(self, Self::WarpSpecialized | Self::Compact)
    }
}

/// How the rows or columns of an input must lie, for a kernel to read it without a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Alignment {
    /// They start and end at multiples of 16 bytes.
    WholeVectors,
    /// They start at multiples of 16 bytes.
    Starts,
    /// Each element is aligned to its size.
    Elements,
}

/// How a kernel makes D of its accumulators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputKind {
    /// α·A·B + β·C. The catalogue's kernels for `f64` and complex numbers also add a bias.
    LinearCombination,
    /// A fused linear operation: α·A·B + β·C with a problem's [bias](super::Problem::bias), scales,
    /// activation and clamp.
    Layer,
    /// By a [`Fusion`](falchion_epilogue::fusion::Fusion).
    Fusion,
}

/// What a kernel was built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The kernel's name in the catalogue, or the one that it was declared with.
    pub name: &'static str,
    /// The name of the kernel's entry in the PTX. Variants that differ only in load-time constants share one.
    pub entry: &'static str,
    /// How the kernel moves its operands.
    pub kind: Kind,
    /// The elements of A and of B. A `tf32` kernel also takes `f32`, and rounds it.
    pub inputs: [ElementType; 2],
    /// The elements of the accumulator.
    pub sum: ElementType,
    /// The elements of C and D.
    pub output: ElementType,
    /// How the kernel makes D.
    pub output_kind: OutputKind,
    /// Whether two columns of A·B make one of D, as in a [gated](super::Problem::gated) product.
    pub is_paired: bool,
    /// The kernel's arithmetic.
    pub math: Math,
    /// The orders of A and B when D is row-major, or `None` if the kernel takes both. For an interleaved
    /// kernel they are the orders inside a group.
    pub layouts: Option<[Matrix; 2]>,
    /// The shape of one instruction. Its M is 1 unless it runs on tensor cores.
    pub instruction: GemmCoord,
    /// A block's tile, and the depth of a k-tile.
    pub tile: GemmCoord,
    /// The k-tiles that shared memory holds.
    pub stages: u32,
    /// The tiles of a cluster.
    pub cluster: MatrixCoord,
    /// Whether two warpgroups take tiles in turn.
    pub is_ping_pong: bool,
    /// Whether the mainloop is [`Rolled`](falchion_threadblock::mainloop::Rolled).
    pub is_rolled: bool,
    /// Whether B is the instruction's first operand, so that the tile can have few rows.
    pub is_swapped: bool,
    /// The warps that split each k-tile.
    pub partitions: u32,
    /// The kernel's architecture, threads and shared memory.
    pub resources: Resources,
    /// What a problem may ask of the kernel.
    pub supports: Features,
    /// Whether the kernel picks rows of A, and columns of B, through a
    /// [`RowMap`](falchion_threadblock::load::RowMap).
    pub gathers: [bool; 2],
    /// What the kernel needs of A and B.
    pub alignment: Alignment,
    /// The packed weights that the kernel takes as B, if it takes no matrix.
    pub packed: Option<Room>,
    /// Whether the kernel reads the halves of a stacked gate where they lie, if all batches share them.
    pub(super) reads_halves: bool,
    /// The consecutive groups that the kernel would take if its orders suited them.
    pub(super) groups: Features,
    pub(super) open: Open,
    /// Whether the kernel works on pairs of columns, even if D has them all.
    pub(super) needs_pairs: bool,
    pub(super) reductions: Reductions,
}

impl Description {
    /// The description of a kernel made of `C` and `Op`, still without its name. Beside what it `supports`
    /// itself, it gets the features of `Op`.
    pub(super) const fn of<C: GemmConfig, Op: FromJob>(
        kind: Kind,
        resources: Resources,
        supports: Features,
    ) -> Self {
        assert!(
            supports.contains(Features::INTERLEAVED)
                || C::A::INTERLEAVE.is_none() && C::B::INTERLEAVE.is_none(),
            "interleaved operands need the interleaved kernel"
        );
        let inputs = [<C::Mma as TiledMma>::ElementA::TYPE, <C::Mma as TiledMma>::ElementB::TYPE];
        let math = match (inputs[0], Op::Sum::TYPE, C::Mma::OPERATION) {
            (ElementType::Tf32, ..) => Math::Tf32,
            (_, ElementType::F16, _) => Math::F16Sums,
            (.., Operation::Xor) => Math::Xor,
            _ => Math::Standard,
        };
        Self {
            name: "",
            entry: "",
            kind,
            inputs,
            sum: Op::Sum::TYPE,
            output: Op::Output::TYPE,
            output_kind: Op::KIND,
            is_paired: Op::IS_PAIRED,
            needs_pairs: Op::NEEDS_PAIRS,
            reductions: Reductions::NONE,
            math,
            layouts: Some([
                order_with_k_across::<C::A>(),
                order_with_k_across::<C::B>().transposed(),
            ]),
            instruction: C::Mma::INSTRUCTION,
            tile: C::TILE,
            stages: C::STAGES,
            cluster: C::CLUSTER,
            is_ping_pong: C::IS_PING_PONG,
            is_rolled: false,
            is_swapped: false,
            partitions: C::PARTITIONS,
            resources,
            supports: supports
                .and(Features::DENSE)
                .and(features_of::<Op>())
                .without(Features::GROUP_SHAPES.when(matches!(Op::KIND, OutputKind::Fusion))),
            groups: Features::CONSECUTIVE_GROUPS
                .when(supports.contains(Features::CONSECUTIVE_GROUPS)),
            gathers: [false; 2],
            packed: None,
            reads_halves: false,
            alignment: if C::IS_UNALIGNED { Alignment::Elements } else { Alignment::WholeVectors },
            open: Open {
                inputs: C::Mma::HAS_SIBLINGS,
                orders: [
                    <C::A as GemmOperand>::Major::CAN_TURN,
                    <C::B as GemmOperand>::Major::CAN_TURN,
                ],
                output: Op::HAS_SIBLING,
                options: has_linear_form::<Op>(),
            },
        }
        .with_suited_groups()
    }

    /// The description with the reductions of `Op`, if a warp finishes at least such a `cell` at once.
    pub(super) const fn with_reductions<Op: FromJob>(self, cell: MatrixCoord) -> Self {
        Self { reductions: Reductions { bytes: Op::REDUCED, cell }, ..self }
    }

    /// The description of a kernel whose B is a packed weight, if it has `room` for any.
    pub(super) const fn with_packed(self, room: Option<Room>) -> Self {
        let Some(Room { is_sparse, .. }) = room else { return self };
        let supports = self.supports.without(Features::DENSE_B.and(Features::ORIENTED));
        let weights = if is_sparse { Features::SPARSE_B } else { Features::QUANTIZED_B };
        Self {
            supports: supports.and(weights),
            groups: self.groups.without(Features::GROUPS_ALONG_K),
            packed: room,
            ..self
        }
        .with_suited_groups()
    }

    /// The description of a synchronous kernel that takes nothing but the extents from A and B, if it `is_implicit`.
    pub(super) const fn implicit(self, is_implicit: bool) -> Self {
        if !is_implicit {
            return self;
        }
        let supports = self.supports.without(Features::ORIENTED.and(Features::GROUP_SHAPES));
        Self { supports, groups: Features::NONE, alignment: Alignment::Starts, ..self }
            .with_suited_groups()
    }

    /// The description of a kernel whose mainloop is this one's, with a K of two `f16` for each `f32`.
    pub(super) const fn splitting_f32(self) -> Self {
        let tile = GemmCoord { k: self.tile.k / 2, ..self.tile };
        Self {
            inputs: [ElementType::F32; 2],
            tile,
            groups: Features::NONE,
            reads_halves: false,
            ..self
        }
        .with_suited_groups()
    }

    /// A group may start at any row of A, or at any term, so no vector may run along that axis.
    pub(super) const fn with_suited_groups(self) -> Self {
        let unsuited = match self.layouts {
            Some([Matrix::RowMajor, _]) => Features::GROUPS_ALONG_K,
            Some([Matrix::ColumnMajor, Matrix::RowMajor]) => Features::GROUPS,
            _ => Features::CONSECUTIVE_GROUPS,
        };
        let others = self.supports.without(Features::CONSECUTIVE_GROUPS);
        Self { supports: others.and(self.groups.without(unsuited)), ..self }
    }

    /// The description of a kernel whose mainloop is this one's, and computes Bᵀ·Aᵀ.
    pub(super) const fn swapped(self) -> Self {
        let Self { inputs: [b, a], tile: GemmCoord { m, n, k }, .. } = self;
        let layouts = match self.layouts {
            Some([b, a]) => Some([a.transposed(), b.transposed()]),
            None => None,
        };
        let (tile, cluster) = (GemmCoord::new(n, m, k), self.cluster.transposed());
        let gathers = [self.gathers[1], self.gathers[0]];
        let open = Open { orders: [self.open.orders[1], self.open.orders[0]], ..self.open };
        Self { inputs: [a, b], layouts, tile, cluster, is_swapped: true, gathers, open, ..self }
            .with_suited_groups()
    }

    /// The description of a kernel whose threads read their operands themselves, still without its name.
    pub(super) const fn direct<T: Element, Op: FromJob>(
        kind: Kind,
        tile: GemmCoord,
        resources: Resources,
        shapes: Features,
    ) -> Self {
        let anywhere = Features::PLAIN_MATRICES
            .and(Features::DENSE)
            .and(Features::BATCHES)
            .and(Features::ALL_ARRAYS);
        Self {
            name: "",
            entry: "",
            kind,
            inputs: [T::TYPE; 2],
            sum: Op::Sum::TYPE,
            output: Op::Output::TYPE,
            output_kind: Op::KIND,
            is_paired: Op::IS_PAIRED,
            needs_pairs: Op::NEEDS_PAIRS,
            reductions: Reductions::NONE,
            math: Math::Standard,
            layouts: None,
            instruction: GemmCoord::new(1, 1, 1),
            tile,
            stages: 0,
            cluster: MatrixCoord::new(1, 1),
            is_ping_pong: false,
            is_rolled: false,
            is_swapped: false,
            partitions: 1,
            resources,
            supports: anywhere.and(Features::SM_LIMIT).and(shapes).and(features_of::<Op>()),
            groups: Features::NONE,
            gathers: [false; 2],
            packed: None,
            reads_halves: false,
            alignment: Alignment::Elements,
            open: Open {
                output: Op::HAS_SIBLING,
                options: has_linear_form::<Op>(),
                ..Open::NOTHING
            },
        }
    }

    /// Whether the kernel takes plain matrices: no packed weight, no block scales, no [`Math::Fp8Sums`], and no
    /// indices that it must have.
    pub fn is_plain(&self) -> bool {
        self.supports.contains(Features::DENSE) && self.math != Math::Fp8Sums
    }

    /// The type of α and β, which they must have if they are in device memory.
    pub const fn scalar(&self) -> ElementType {
        self.output.scalar()
    }

    /// The tiles of one cluster together.
    pub(super) fn patch(&self) -> MatrixCoord {
        self.tile.mn() * self.cluster
    }

    /// The blocks of one patch.
    pub(super) fn patch_blocks(&self) -> u32 {
        self.cluster.row * self.cluster.column
    }

    /// Whether the kernel reads A, and B, along K.
    pub(super) fn is_k_major(&self) -> Option<[bool; 2]> {
        self.layouts.map(|[a, b]| [a == Matrix::RowMajor, b == Matrix::ColumnMajor])
    }
}

/// Whether an output operation is α·A·B + β·C if it is loaded without its fused linear options.
const fn has_linear_form<Op: FromJob>() -> bool {
    matches!((Op::KIND, Op::Sum::TYPE), (OutputKind::Layer, ElementType::F32)) && !Op::IS_PAIRED
}

/// What an output operation lets a problem ask for.
const fn features_of<Op: FromJob>() -> Features {
    let is_fusion = matches!(Op::KIND, OutputKind::Fusion);
    let columns = if Op::IS_PAIRED { Features::PAIRED } else { Features::UNPAIRED };
    columns
        .and(if Op::HAS_D { Features::WITH_D } else { Features::WITHOUT_D })
        .and(Features::SCATTER.when(Op::WRITES_D))
        .and(Op::OPTIONS)
        .and(Features::TRIANGLES.when(Op::TAKES_MASK))
        .and(Features::SCALARS.when(!is_fusion))
        .and(Features::TRANSPOSED.when(!is_fusion && !Op::IS_PAIRED))
}

const fn order_with_k_across<Operand: GemmOperand>() -> Matrix {
    if Operand::Major::IS_K { Matrix::RowMajor } else { Matrix::ColumnMajor }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, tile, stages, cluster: MatrixCoord { row, column }, .. } = self;
        write!(f, "{name} (tile {tile}, {stages} stages, cluster {row}x{column})")
    }
}
