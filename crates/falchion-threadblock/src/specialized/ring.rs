//! Tiles on their way from global memory to the warpgroups.

use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Input, KMajor, Major};
use falchion_arch::{thread, warp, warpgroup};
use falchion_core::{Float, MatrixCoord};
use falchion_warp::{OperandTile, RegisterTile, SharedOperand};

use super::roles::WARPS_PER_GROUP;
use super::{Arena, TileSource};
use crate::load::{Origin, StageLoad, Tma};
use crate::pipeline::{Consumer, FullStage, Pipeline, Producer};

/// A queue of up to `STAGES` tiles `T` in shared memory. The producer loads them, and every consumer
/// gets each one, in order.
#[derive(Debug)]
pub struct TileRing<T: OperandTile, const STAGES: u32> {
    tiles: SharedPtr<T::Element>,
    producer: Producer,
    consumer: Consumer,
    first_consumer_warp: u32,
}

/// A tile that a consumer may read until it releases it.
#[derive(Debug)]
#[must_use = "a tile that is not released stalls the producer"]
pub struct FullTile<T: OperandTile> {
    first: SharedPtr<T::Element>,
    stage: FullStage,
}

impl<T: OperandTile<Element: Input>, const STAGES: u32> TileRing<T, STAGES> {
    const TILE_BYTES: u32 = Tma::<T>::STAGE_BYTES;

    /// The shared memory that the ring takes.
    pub const fn shared_bytes() -> u32 {
        STAGES * Self::TILE_BYTES + Pipeline::shared_bytes(STAGES)
    }

    /// An empty ring.
    #[inline(always)]
    #[track_caller]
    pub fn new(arena: &mut Arena) -> Self {
        const { assert!(STAGES > 0, "a ring needs a stage") };
        let pipeline = Pipeline::new(arena.barriers(Pipeline::shared_bytes(STAGES)), STAGES, 1);
        if thread::thread_idx_x() == 0 {
            pipeline.init(1, arena.consumers);
        }
        let tiles = arena.tiles(STAGES * Self::TILE_BYTES);
        let (producer, consumer) = (pipeline.producer(), pipeline.consumer());
        Self { tiles, producer, consumer, first_consumer_warp: arena.first_consumer_warp }
    }

    /// Waits for room, and starts loading the tile at `corner` of that `matrix` of the source. One
    /// thread calls this.
    #[inline(always)]
    #[track_caller]
    pub fn load(&mut self, source: &TileSource<T>, matrix: u32, corner: MatrixCoord) {
        let MatrixCoord { row, column } = if T::Major::IS_K { corner } else { corner.transposed() };
        let stage = self.producer.acquire(Self::TILE_BYTES);
        let tile = self.tiles.byte_offset(stage.index * Self::TILE_BYTES);
        source.0.issue(&mut Origin::new(matrix, row, column), tile.cast(), stage.barrier);
    }

    /// Waits for the next tile.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&mut self) -> FullTile<T> {
        FullTile { first: self.tiles, stage: self.consumer.wait() }
    }

    /// Hands a tile back, once the products that read it are finished.
    #[inline(always)]
    #[track_caller]
    pub fn release(&self, tile: FullTile<T>) {
        self.consumer.release(tile.stage);
    }
}

impl<T, const STAGES: u32> TileRing<T, STAGES>
where
    T: OperandTile<Element: Input + Float, Major = KMajor>,
{
    /// Moves the next tile, which has 64 rows for each consumer, into their registers.
    ///
    /// Consumer `c` meets at the block's barrier `1 + c`.
    #[inline(always)]
    #[track_caller]
    pub fn take_rows<const K: usize>(&mut self) -> RegisterTile<T::Element, K> {
        let tile = self.wait();
        let start = self.tiles.byte_offset(tile.stage.index() * Self::TILE_BYTES);
        let warp = warp::index() - self.first_consumer_warp;
        let first_row = warp * RegisterTile::<T::Element, K>::WARP_ROWS;
        let rows = RegisterTile::load::<T>(start, first_row);
        // One thread releases the tile for all four warps.
        thread::sync_some_threads(1 + warp / WARPS_PER_GROUP, warpgroup::THREADS);
        self.release(tile);
        rows
    }
}

impl<T: OperandTile<Element: Input>> FullTile<T> {
    /// The tile, for a product to read.
    #[inline(always)]
    pub fn operand(&self) -> SharedOperand<T> {
        let tile_bytes = const { SharedOperand::<T>::LAYOUT.bytes() };
        SharedOperand::new(self.first).byte_offset(self.stage.index() * tile_bytes)
    }
}
