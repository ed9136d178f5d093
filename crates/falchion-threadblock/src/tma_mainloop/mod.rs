//! Hopper's loop over K: a producer loads k-tiles into a ring of stages, and warpgroups multiply them.
//!
//! A [`Collective`] names the two loads and the MMA step. The ring, the cluster and the consumers' turns are
//! the same for all.

mod loader;
mod multiplier;
mod parts;
mod turns;

use core::marker::PhantomData;

use falchion_arch::shared::SharedPtr;
use falchion_arch::{cluster, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{RegisterUse, SwizzledTile, TiledMma};

pub use self::loader::Loader;
pub use self::multiplier::Multiplier;
pub use self::parts::{Parts, PartsOf, ViewA, ViewB};
use self::turns::Turns;
use crate::Collective;
use crate::load::{Origin, StageLoad};
use crate::mma::StageMma;
use crate::pipeline::Pipeline;
use crate::scheduler::{Work, place_in_cluster};
use crate::specialized::{Arena, REGISTERS_FOR_COPIES};

/// The shared memory of one block's mainloop. Each thread makes one, and then takes a role.
#[doc(alias = "MainloopSm90TmaGmmaWarpSpecialized")]
#[derive(Debug)]
pub struct TmaMainloop<C> {
    /// Stage after stage, each a k-tile of A and then one of B.
    stages: SharedPtr<u8>,
    pipeline: Pipeline,
    turns: SharedPtr<u64>,
    /// Where the ranks of the block's patch start.
    first_rank: u32,
    config: PhantomData<C>,
}

impl<C: Collective> TmaMainloop<C> {
    /// The warpgroups that multiply.
    pub const CONSUMERS: u32 = Self::CONSUMERS_OF_TILE << C::IS_PING_PONG as u32;
    /// The consumers that share a tile's rows.
    pub const CONSUMERS_OF_TILE: u32 = C::TILE.m / C::Mma::EXTENT.row;
    /// The threads that load: 1 if both operands come by TMA, and otherwise 128.
    pub const PRODUCER_THREADS: u32 = max(C::LoadA::THREADS, C::LoadB::THREADS);
    /// Whether either load [needs more registers](StageLoad::IS_BUSY).
    pub const HAS_BUSY_PRODUCER: bool = C::LoadA::IS_BUSY | C::LoadB::IS_BUSY;
    /// The blocks whose tiles make a patch, and which share their loads.
    pub const PATCH_BLOCKS: u32 = C::CLUSTER.row * C::CLUSTER.column;
    /// The first of the block's numbered barriers that the mainloop leaves to others.
    pub const FIRST_FREE_BARRIER: u32 = 2 + Self::CONSUMERS;
    /// The shared memory that the mainloop takes.
    pub const SHARED_BYTES: u32 = Self::RING_BYTES + Self::BARRIER_BYTES;
    /// The shared memory of the [stages](Self::stages).
    pub const RING_BYTES: u32 = C::STAGES * Self::STAGE_BYTES;
    /// The registers that the MMA step takes beside the accumulators.
    pub const STEP_REGISTERS: u32 =
        <C::Step as StageMma<C::Mma, ViewA<C>, ViewB<C>>>::EXTRA_REGISTERS;

    /// The k-tiles that are prefetched. More would delay the first, but small tiles mostly wait for memory.
    const EARLY_K_TILES: u32 = if C::TILE.m * C::TILE.n < 64 * 128 { 4 } else { 2 };
    const BARRIER_BYTES: u32 = Pipeline::shared_bytes(C::STAGES) + Turns::SHARED_BYTES;
    const STAGE_BYTES: u32 = {
        let (a, b) = (C::LoadA::STAGE_BYTES, C::LoadB::STAGE_BYTES);
        assert!(
            a.is_multiple_of(SwizzledTile::ALIGNMENT) && b.is_multiple_of(SwizzledTile::ALIGNMENT),
            "a load's `STAGE_BYTES` must be a multiple of 1024"
        );
        a + b
    };

    /// An empty mainloop. Every thread calls this, and then all blocks of the patch meet at a barrier.
    #[inline(always)]
    pub fn new(arena: &mut Arena) -> Self {
        let barriers = arena.barriers(Self::BARRIER_BYTES);
        let pipeline = Pipeline::new(barriers, C::STAGES, Self::PATCH_BLOCKS)
            .released_by_threads(C::LoadA::IS_READ_BY_THREADS || C::LoadB::IS_READ_BY_THREADS);
        let turns = barriers.byte_offset(Pipeline::shared_bytes(C::STAGES));
        if thread::thread_idx_x() == 0 {
            if Self::CONSUMERS == 2 {
                Turns::init(turns);
            }
            pipeline.init(Loader::<C>::ARRIVALS, Self::CONSUMERS_OF_TILE);
        }
        let stages = arena.tiles(Self::RING_BYTES);
        Self { stages, pipeline, turns, first_rank: 0, config: PhantomData }
    }

    /// The mainloop of a block whose cluster has several patches, or slices of K, one after another.
    #[inline(always)]
    #[must_use]
    pub fn in_larger_cluster(self) -> Self {
        let first_rank = cluster::block_rank() / Self::PATCH_BLOCKS * Self::PATCH_BLOCKS;
        Self { pipeline: self.pipeline.starting_at(first_rank), first_rank, ..self }
    }

    /// Where the stages start. They are free for another use once all consumers have finished.
    #[inline(always)]
    pub fn stages(&self) -> SharedPtr<u8> {
        self.stages
    }

    /// Starts fetching the first k-tiles of `work` into L2, which may [come early](falchion_arch::tma::prefetch).
    ///
    /// A prefetch takes TMA as long as a load. So the patches that need the same rows of A, or columns of B,
    /// in a product of this `extent`, share out those k-tiles.
    #[inline(always)]
    pub fn prefetch(&self, parts: &PartsOf<C>, work: &Work, extent: MatrixCoord) {
        let ([a, b], patch) = (self.origins(work), C::TILE.mn() * C::CLUSTER);
        let (patches, early) = (extent.div_ceil(patch), work.depth().min(Self::EARLY_K_TILES));
        let mut index = work.corner.column / patch.column;
        while index < early {
            parts.a.prefetch(Origin { k: a.k + index * C::TILE.k, ..a });
            index += patches.column;
        }
        index = work.corner.row / patch.row;
        while index < early {
            parts.b.prefetch(Origin { k: b.k + index * C::TILE.k, ..b });
            index += patches.row;
        }
    }

    /// Takes the producer's role, as each of its [threads](Self::PRODUCER_THREADS) does.
    #[inline(always)]
    pub fn loader(self, parts: &PartsOf<C>) -> Loader<'_, C> {
        Loader::new(self, parts)
    }

    /// Takes the role of consumer number `consumer`, as each of its threads does.
    #[inline(always)]
    pub fn multiplier(self, parts: &PartsOf<C>, consumer: u32) -> Multiplier<'_, C> {
        Multiplier::new(self, &parts.step, consumer)
    }

    /// Where the accumulators of consumer number `consumer` start in its tiles.
    #[inline(always)]
    pub fn offset(consumer: u32) -> MatrixCoord {
        MatrixCoord::new(consumer % Self::CONSUMERS_OF_TILE * C::Mma::EXTENT.row, 0)
    }

    /// Whether that consumer has a part in the block's tile with this `number`, counted from 0.
    #[inline(always)]
    pub fn has_part(consumer: u32, number: u32) -> bool {
        !C::IS_PING_PONG || number % 2 == consumer
    }

    /// Where `work` starts in A and in B. The blocks in a row of the patch need the same rows of A, and the
    /// blocks in a column the same columns of B.
    #[inline(always)]
    fn origins(&self, work: &Work) -> [Origin; 2] {
        let (place, rows) = (place_in_cluster(cluster::block_rank(), C::CLUSTER), C::CLUSTER.row);
        let ranks = |first: u32, count: u32, apart: u32| {
            let ranks = (0..count).fold(0u16, |ranks, sharer| ranks | 1 << (sharer * apart));
            ranks << first << self.first_rank
        };
        let (batch, k_end) = (work.batch, work.terms.end);
        let k = work.terms.start + work.k_tiles.start * C::TILE.k;
        let (in_row, in_column) =
            (ranks(place.row, C::CLUSTER.column, rows), ranks(place.column * rows, rows, 1));
        [
            Origin { batch, mn: work.corner.row, k, k_end, sharer: place.column, ranks: in_row },
            Origin { batch, mn: work.corner.column, k, k_end, sharer: place.row, ranks: in_column },
        ]
    }
}

impl<C: Collective> RegisterUse for TmaMainloop<C> {
    const EXTRA_REGISTERS: u32 =
        Self::STEP_REGISTERS + if Self::HAS_BUSY_PRODUCER { REGISTERS_FOR_COPIES } else { 0 };
}

const fn max(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}
