//! An MMA step for 8-bit floats with a scale for each 1×128 block of A and each 128×128 block of B.

use falchion::fusion::{Matrix, parameters};
use falchion::gemm::{Arguments, Extents};
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::numbers::{GemmCoord, e4m3};
use falchion::threadblock::mma::{KTile, StageMma};
use falchion::threadblock::{TileA, TileB, pipeline::Consumer};
use falchion::warp::{Accumulator, PromotedProduct, Repeated, SharedOperand, Wgmma};

type Mma = Repeated<Wgmma<e4m3, 128>, 1>;
type A = SharedOperand<TileA<BlockFp8>>;
type B = SharedOperand<TileB<BlockFp8>>;

parameters! {
    /// The scales of A, which are m × k/128, and those of B, which are k/128 × n/128.
    pub struct Scales<'a> { pub a: Matrix<'a, f32>, pub b: Matrix<'a, f32> }
}

impl StageMma<Mma, A, B> for Scales<'_> {
    type State = PromotedProduct<Mma>;
    const EXTRA_REGISTERS: u32 = PromotedProduct::<Mma>::EXTRA_REGISTERS;

    #[inline(always)]
    fn start(&self) -> Self::State {
        PromotedProduct::zero()
    }

    #[inline(always)]
    fn step(&self, product: &mut Self::State, k_tile: KTile<A, B>, ring: &Consumer) {
        let KTile { a, b, stage, batch, corner, k, .. } = k_tile;
        // A thread has parts of two rows, 8 apart.
        let row = corner.row + Accumulator::<Mma>::thread_offset().row;
        let of_rows = [self.a.get(batch, row, k / 128), self.a.get(batch, row + 8, k / 128)];
        let of_b = self.b.get(batch, k / 128, corner.column / 128);
        product.add_scaled(a, b, |at| of_b * of_rows[at.row as usize / 8], || ring.release(stage));
    }

    #[inline(always)]
    fn finish(&self, product: Self::State, _: &Consumer) -> Accumulator<Mma> {
        product.finish()
    }
}

impl Arguments for Scales<'_> {
    fn extents(&self, GemmCoord { m, n, k }: GemmCoord, extents: &mut Extents) {
        extents.matrix("the matrix of A's scales", self.a, [m, k.div_ceil(128)]);
        extents.matrix("the matrix of B's scales", self.b, [k.div_ceil(128), n.div_ceil(128)]);
    }
}

falchion::gemm_config! {
    pub struct BlockFp8;
    mma: Wgmma<e4m3, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 128, 128), stages: 6, cluster: (2, 1), step: Scales<'static>
}

falchion::gemm_kernel!(pub BLOCK_SCALED, BlockFp8, crate::soft_cap::SoftCap<'_>);
