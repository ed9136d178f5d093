//! The one type parameter that a mainloop takes.

use core::marker::PhantomData;

use falchion_core::{GemmCoord, MatrixCoord};
use falchion_warp::{OperandTile, TiledMma, WarpgroupMma};

use crate::load::StageLoad;
use crate::mma::StageMma;
use crate::scheduler::TileDomain;
use crate::tile_iterator::GemmOperand;

/// How a GEMM is cut up. `falchion_gemm::gemm_config!` declares and checks one.
#[doc(alias = "DefaultGemmConfiguration")]
pub trait GemmConfig: Copy + 'static {
    /// The product of one warp or warpgroup.
    type Mma: TiledMma;
    /// [`OperandA`](crate::tile_iterator::OperandA) in its order.
    type A: GemmOperand;
    /// [`OperandB`](crate::tile_iterator::OperandB) in its order.
    type B: GemmOperand;

    /// The tile of D that a block computes, and the depth of a k-tile.
    #[doc(alias("TileShape", "ThreadblockShape"))]
    const TILE: GemmCoord;
    /// How many k-tiles shared memory holds.
    const STAGES: u32;
    /// The tiles of a cluster, whose blocks share their loads. Only Hopper's mainloop has more than one.
    #[doc(alias = "ClusterShape")]
    const CLUSTER: MatrixCoord = MatrixCoord::new(1, 1);
    /// Whether two warpgroups take whole tiles in turn, so that one stores while the other multiplies.
    /// Otherwise all warpgroups share each tile's rows. Only Hopper's mainloop has this.
    #[doc(alias = "KernelTmaWarpSpecializedPingpong")]
    const IS_PING_PONG: bool = false;
    /// How many warps share each part of the tile, taking a slice of every k-tile.
    #[doc(alias = "PartitionsK")]
    const PARTITIONS: u32 = 1;
    /// Whether A and B are read element by element, and so need no alignment beyond an element's. Otherwise they
    /// are read in vectors of 16 bytes. Hopper's mainloop does not have this.
    #[doc(alias("AlignmentA", "AlignmentB"))]
    const IS_UNALIGNED: bool = false;
}

/// A configuration for Hopper, with the parts that its mainloop is made of.
///
/// `falchion_gemm::gemm_config!` implements it, and has a default for each part.
#[doc(alias = "CollectiveMma")]
pub trait Collective: GemmConfig<Mma: WarpgroupMma> {
    /// The load that brings a [`TileA`] into a stage.
    type LoadA: StageLoad;
    /// The load that brings a [`TileB`] into a stage.
    type LoadB: StageLoad;
    /// The MMA step, which multiplies a stage.
    type Step: StageMma<Self::Mma, <Self::LoadA as StageLoad>::View, <Self::LoadB as StageLoad>::View>;
    /// Which tiles of D are computed, and over which part of K.
    type Tiles: TileDomain;

    /// Whether the mainloop multiplies Bᵀ·Aᵀ, so that its A is the problem's B. The rows of D then lie along
    /// the instruction's N, which can be as short as 16, where its M is always 64.
    const IS_SWAPPED: bool = false;
}

/// A configuration's tile of A.
#[derive(Clone, Copy, Debug)]
pub struct TileA<C>(PhantomData<C>);
/// A configuration's tile of B.
#[derive(Clone, Copy, Debug)]
pub struct TileB<C>(PhantomData<C>);

impl<C: GemmConfig> OperandTile for TileA<C> {
    type Element = <C::Mma as TiledMma>::ElementA;
    type Major = <C::A as GemmOperand>::Major;
    const MN: u32 = C::TILE.m;
    const K: u32 = C::TILE.k;
}

impl<C: GemmConfig> OperandTile for TileB<C> {
    type Element = <C::Mma as TiledMma>::ElementB;
    type Major = <C::B as GemmOperand>::Major;
    const MN: u32 = C::TILE.n;
    const K: u32 = C::TILE.k;
}
