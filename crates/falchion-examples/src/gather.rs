//! A gathered A: each row of the product is made from any row of a table.

use falchion::fusion::{Vector, parameters};
use falchion::gemm::{Arguments, Extents};
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::threadblock::load::{CpAsync, RowMap};
use falchion::{bf16, gemm_config, gemm_kernel, numbers::GemmCoord, warp::Wgmma};

parameters! {
    /// The rows to gather.
    pub struct Gather<'a> {
        /// For each row of D, its row in the table.
        pub rows: Vector<'a, u32>,
    }
}

impl RowMap for Gather<'_> {
    #[inline(always)]
    fn row(&self, batch: u32, row: u32) -> u32 {
        self.rows.get(batch, row)
    }
}

impl Arguments for Gather<'_> {
    fn extents(&self, size: GemmCoord, extents: &mut Extents) {
        extents.vector("the vector of rows", self.rows, size.m);
    }
}

gemm_config! {
    /// A comes by `cp.async`, and B by TMA with multicast.
    pub struct Gathered;
    mma: Wgmma<bf16, 256>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 256, 64), stages: 4, cluster: (2, 1), a: CpAsync<_, Gather<'static>>
}

gemm_kernel! {
    /// The product of gathered rows, with a soft cap.
    pub GATHERED, Gathered, crate::soft_cap::SoftCap<'_>
}
