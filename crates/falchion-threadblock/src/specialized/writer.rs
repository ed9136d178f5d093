//! Tiles on their way from the warpgroups' registers to global memory.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::wgmma::{Input, KMajor};
use falchion_arch::{tma, warp};
use falchion_core::{Float, MatrixCoord, bf16};
use falchion_warp::{RegisterTile, SharedOperand, SwizzledTile, Tile};

use super::{Arena, TileTarget};

pub(super) const WARP_ROWS: u32 = RegisterTile::<bf16, 16>::WARP_ROWS;

/// One warp's rows of a tile.
type Strip<T, const COLUMNS: usize> = Tile<T, KMajor, { WARP_ROWS as usize }, COLUMNS>;

/// Stores tiles of `COLUMNS` columns, a multiple of 64, with TMA stores that run in the background.
///
/// Each warp has its own buffer, so it never waits for another.
#[derive(Debug)]
pub struct TileWriter<T, const COLUMNS: usize> {
    buffers: SharedPtr<T>,
    first_consumer_warp: u32,
}

impl<T: Input + Float, const COLUMNS: usize> TileWriter<T, COLUMNS> {
    const LAYOUT: SwizzledTile = SharedOperand::<Strip<T, COLUMNS>>::LAYOUT;

    /// The shared memory that the writer takes in a block with this many consumers.
    pub const fn shared_bytes(consumers: u32) -> u32 {
        consumers * 4 * const { Self::LAYOUT.bytes() }
    }

    /// A writer with nothing under way.
    #[inline(always)]
    #[track_caller]
    pub fn new(arena: &mut Arena) -> Self {
        let buffers = arena.tiles(Self::shared_bytes(arena.consumers));
        Self { buffers, first_consumer_warp: arena.first_consumer_warp }
    }

    /// Starts storing the block's tile at `corner` of that `matrix` of the target. The first consumer
    /// gives its first 64 `rows`, and so on.
    #[inline(always)]
    #[track_caller]
    pub fn store(
        &mut self,
        rows: &RegisterTile<T, COLUMNS>,
        target: &TileTarget<T>,
        matrix: u32,
        corner: MatrixCoord,
    ) {
        let (warp, layout) = (warp::index() - self.first_consumer_warp, const { &Self::LAYOUT });
        let buffer = self.buffers.byte_offset(warp * layout.bytes());
        // Only the elected lane has stores to wait for.
        tma::wait_for_stores_to_read::<0>();
        warp::sync();
        rows.store::<Strip<T, COLUMNS>>(buffer, 0);
        // TMA sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();

        if warp::elect_one() {
            for panel in 0..layout.lines() / WARP_ROWS {
                let line = panel * WARP_ROWS;
                let column = corner.column + layout.line_start(line).contiguous;
                let from = buffer.byte_offset(line * SwizzledTile::LINE_BYTES);
                tma::store(&target.0, [column, corner.row + warp * WARP_ROWS, matrix], from);
            }
            tma::commit_stores();
        }
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        warp::sync();
    }

    /// Waits until the last tile has been read. The block must not exit before.
    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }
}
