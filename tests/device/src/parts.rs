//! Mainloops with other parts than the default ones, on each of Hopper's kernels.

#![expect(missing_docs)]

use core::ops::Range;

use falchion::arch::mbarrier::Mbarrier;
use falchion::arch::shared::SharedPtr;
use falchion::epilogue::LinearCombination;
use falchion::fusion::{Vector, parameters};
use falchion::gemm::{Arguments, Extents};
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::numbers::GemmCoord;
use falchion::threadblock::load::{CpAsync, Origin, RowMap, StageLoad, Tma};
use falchion::threadblock::scheduler::{Patch, TileDomain};
use falchion::warp::{OperandTile, SharedOperand, Wgmma};
use falchion::{f16, gemm_config, gemm_kernel};

parameters! {
    /// The stored row for each row of A.
    pub struct Rows<'a> { pub rows: Vector<'a, u32> }
}

parameters! {
    /// The stored column for each column of B.
    pub struct Columns<'a> { pub columns: Vector<'a, u32> }
}

impl RowMap for Rows<'_> {
    #[inline(always)]
    fn row(&self, batch: u32, row: u32) -> u32 {
        self.rows.get(batch, row)
    }
}

impl RowMap for Columns<'_> {
    #[inline(always)]
    fn row(&self, batch: u32, column: u32) -> u32 {
        self.columns.get(batch, column)
    }
}

impl Arguments for Rows<'_> {
    fn extents(&self, size: GemmCoord, extents: &mut Extents) {
        extents.vector("the vector of rows", self.rows, size.m);
    }
}

impl Arguments for Columns<'_> {
    fn extents(&self, size: GemmCoord, extents: &mut Extents) {
        extents.vector("the vector of columns", self.columns, size.n);
    }
}

gemm_config! {
    /// Ping-pong, beside a B that is multicast.
    pub struct GatheredInTurn;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, RowMajor),
    tile: (64, 64, 128), stages: 3, cluster: (2, 1), ping_pong: true, a: CpAsync<_, Rows<'static>>
}

gemm_config! {
    /// The gathered rows lie along the instruction's N.
    pub struct GatheredSwapped;
    mma: Wgmma<f16, 16>, layouts: (RowMajor, ColumnMajor),
    tile: (16, 64, 64), stages: 5, cluster: (1, 1), kernel: Swapped, a: CpAsync<_, Rows<'static>>,
}

gemm_config! {
    /// No TMA at all, three consumers and the shortest ring.
    pub struct GatheredColumns;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (192, 64, 64), stages: 2, cluster: (1, 1), a: CpAsync<_>, b: CpAsync<_, Columns<'static>>
}

gemm_kernel!(pub GATHERED_IN_TURN, GatheredInTurn, LinearCombination<f32>);
gemm_kernel!(pub GATHERED_SWAPPED, GatheredSwapped, LinearCombination<f32>);
gemm_kernel!(pub GATHERED_COLUMNS, GatheredColumns, LinearCombination<f32>);

parameters! {
    /// The patches that reach the diagonal or lie below it, with the terms from `first_term` up to their last row.
    pub struct Lower { pub first_term: u32 }
}

impl TileDomain for Lower {
    #[inline(always)]
    fn terms(&self, Patch { corner, extent, .. }: Patch) -> Option<Range<u32>> {
        let end = corner.row + extent.row;
        (corner.column < end).then_some(self.first_term..end)
    }
}

impl Arguments for Lower {
    fn extents(&self, _: GemmCoord, _: &mut Extents) {}
}

gemm_config! {
    pub struct LowerInTurn;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 4, cluster: (1, 2), ping_pong: true, tiles: Lower
}

gemm_config! {
    pub struct LowerSwapped;
    mma: Wgmma<f16, 32>, layouts: (RowMajor, ColumnMajor),
    tile: (32, 64, 64), stages: 4, cluster: (2, 1), kernel: Swapped, tiles: Lower
}

gemm_kernel!(pub LOWER_IN_TURN, LowerInTurn, LinearCombination<f32>);
gemm_kernel!(pub LOWER_SWAPPED, LowerSwapped, LinearCombination<f32>);

/// A load of a user's own, which reads each k-tile from the one after it.
#[repr(transparent)]
pub struct OneAhead<T>(Tma<T>);

impl<T> Clone for OneAhead<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for OneAhead<T> {}

impl<T: OperandTile<Element = f16>> StageLoad for OneAhead<T> {
    type View = SharedOperand<T>;
    type Cursor = Origin;

    const STAGE_BYTES: u32 = Tma::<T>::STAGE_BYTES;
    const THREADS: u32 = 1;

    #[inline(always)]
    fn seek(&self, mut origin: Origin) -> Origin {
        origin.k += T::K;
        origin
    }

    #[inline(always)]
    fn expected_bytes(&self, at: &Origin) -> u32 {
        self.0.expected_bytes(at)
    }

    #[inline(always)]
    fn issue(&self, at: &mut Origin, to: SharedPtr<u8>, full: Mbarrier) {
        self.0.issue(at, to, full);
    }
}

#[cfg(not(target_arch = "nvptx64"))]
// SAFETY: it is a `Tma`, and nothing else.
unsafe impl<T: OperandTile<Element = f16>> falchion::gemm::Bind for OneAhead<T> {
    type Element = f16;
    type Arguments = ();

    fn bind(operand: &falchion::gemm::BoundOperand<f16>, _: &()) -> Result<Self, falchion::Error> {
        Tma::bind(operand, &()).map(Self)
    }
}

gemm_config! {
    pub struct Ahead;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 4, cluster: (1, 1), kernel: Compact, a: OneAhead<_>
}

gemm_kernel!(pub AHEAD, Ahead, LinearCombination<f32>);
