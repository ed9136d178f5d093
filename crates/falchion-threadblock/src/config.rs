//! The one parameter that a mainloop takes.

use falchion_arch::wgmma::{KMajor, Major, MnMajor};
use falchion_core::{GemmCoord, MatrixCoord};
use falchion_layout::{ColumnMajor, LayoutTranspose, RowMajor};
use falchion_warp::{MmaAtom, TiledMma};

/// How a GEMM is cut up. `falchion_gemm::gemm_config!` declares and checks one.
pub trait GemmConfig: 'static {
    /// The product of one consumer warpgroup. Consumers split the tile's rows.
    type Mma: TiledMma;
    /// The order of A, which is M×K.
    type LayoutA: Order;
    /// The order of B, which is K×N.
    type LayoutB: Order;

    /// The tile of D that a block computes, and the step along K.
    const TILE: GemmCoord;
    /// How many steps along K shared memory holds.
    const STAGES: u32;
    /// The tiles of a cluster, whose blocks share their loads.
    const CLUSTER: MatrixCoord;
}

/// The elements of A and B in a configuration.
pub type InputOf<C> = <<<C as GemmConfig>::Mma as TiledMma>::Atom as MmaAtom>::Input;

/// [`RowMajor`] or [`ColumnMajor`], with what each means to the tensor cores.
pub trait Order: LayoutTranspose {
    /// The contiguous axis of an A in this order.
    type MajorA: Major;
    /// The contiguous axis of a B in this order.
    type MajorB: Major;
}

impl Order for RowMajor {
    type MajorA = KMajor;
    type MajorB = MnMajor;
}

impl Order for ColumnMajor {
    type MajorA = MnMajor;
    type MajorB = KMajor;
}
