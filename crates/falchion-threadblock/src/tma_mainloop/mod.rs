//! Hopper's loop over K: one thread copies tiles into a ring, and warpgroups multiply them.

mod loader;
mod multiplier;
mod operands;
mod params;
mod turns;

use core::marker::PhantomData;

use falchion_arch::shared::SharedPtr;
use falchion_arch::{cluster, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{SharedOperand, TiledMma, WarpgroupMma};

pub use self::loader::Loader;
pub use self::multiplier::Multiplier;
use self::operands::{Multicast, SharedTile};
pub use self::params::Params;
use self::turns::Turns;
use crate::config::{GemmConfig, TileA, TileB};
use crate::pipeline::Pipeline;
use crate::scheduler::{Work, place_in_cluster};

/// A configuration whose product is a warpgroup's. Consumers split the tile's rows, or take whole
/// tiles [in turn](GemmConfig::IS_PING_PONG).
pub trait TmaConfig: GemmConfig<Mma: WarpgroupMma> {}

impl<C: GemmConfig<Mma: WarpgroupMma>> TmaConfig for C {}

/// The mainloop of one block. Each thread makes one, then takes a role.
#[derive(Debug)]
pub struct TmaMainloop<'a, C> {
    params: &'a Params,
    /// Stage after stage, each a tile of A and then one of B.
    stages: SharedPtr<u8>,
    pipeline: Pipeline,
    /// Where the ranks of the block's patch start.
    first_rank: u32,
    config: PhantomData<C>,
}

impl<'a, C: TmaConfig> TmaMainloop<'a, C> {
    /// The warpgroups that multiply.
    pub const CONSUMERS: u32 = Self::CONSUMERS_OF_TILE << C::IS_PING_PONG as u32;
    /// How many of them share a tile.
    pub const CONSUMERS_OF_TILE: u32 = C::TILE.m / C::Mma::EXTENT.row;
    /// It may use the block's numbered barriers below this one.
    pub const FIRST_FREE_BARRIER: u32 = 2 + Self::CONSUMERS;
    /// The shared memory that it takes.
    pub const SHARED_BYTES: u32 = Self::TURNS_OFFSET + Turns::SHARED_BYTES;
    /// The stages, which come first in that. They are free once all consumers have finished.
    #[doc(hidden)]
    pub const RING_BYTES: u32 = C::STAGES * Self::STAGE_BYTES;
    /// The (contiguous, strided) box for the tensor map of A.
    pub const BOX_A: [u32; 2] = Multicast::<TileA<C>>::BOX;
    /// The box for the tensor map of B.
    pub const BOX_B: [u32; 2] = Multicast::<TileB<C>>::BOX;

    /// The steps that are prefetched. More would delay the first, but small tiles mostly wait for memory.
    const EARLY_STEPS: u32 = if C::TILE.m * C::TILE.n < 64 * 128 { 4 } else { 2 };
    const A_BYTES: u32 = TileA::<C>::SHARED.bytes();
    const STAGE_BYTES: u32 = Self::A_BYTES + TileB::<C>::SHARED.bytes();
    const TURNS_OFFSET: u32 = Self::RING_BYTES + Pipeline::shared_bytes(C::STAGES);

    /// The mainloop in the shared memory at `shared`, which is aligned to 1024 bytes.
    #[inline(always)]
    pub fn new(params: &'a Params, shared: SharedPtr<u8>) -> Self {
        let barriers = shared.byte_offset(Self::RING_BYTES).cast();
        let pipeline = Pipeline::new(barriers, C::STAGES, C::CLUSTER.row * C::CLUSTER.column);
        Self { params, stages: shared, pipeline, first_rank: 0, config: PhantomData }
    }

    /// The same, in a cluster whose blocks have several patches, or slices of K, one after another.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub fn among_others(self) -> Self {
        let blocks = C::CLUSTER.row * C::CLUSTER.column;
        let first_rank = cluster::block_rank() / blocks * blocks;
        Self { pipeline: self.pipeline.starting_at(first_rank), first_rank, ..self }
    }

    /// Prepares shared memory. One thread of each block calls this.
    #[inline(always)]
    pub fn init(&self) {
        if self.params.is_read {
            Multicast::<TileA<C>>::prefetch_maps(self.params);
            Multicast::<TileB<C>>::prefetch_maps(self.params);
        }
        if Self::CONSUMERS == 2 {
            Turns::init(self.stages.byte_offset(Self::TURNS_OFFSET).cast());
        }
        self.pipeline.init(Self::CONSUMERS_OF_TILE);
    }

    /// Waits until every block that shares its loads has been [prepared](Self::init). All threads call this.
    #[inline(always)]
    pub fn wait_for_init(&self) {
        if C::CLUSTER.row * C::CLUSTER.column > 1 {
            cluster::meet()
        } else {
            thread::sync_threads()
        }
    }

    /// Starts fetching the first steps of `work` into L2, which may [come early](falchion_arch::tma::prefetch).
    ///
    /// That takes the copy engine as long as loading them. So the patches that need the same rows of A, or
    /// columns of B, in a product of this `extent`, share out those steps.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch(&self, work: &Work, extent: MatrixCoord) {
        let (params, (a, b), patch) = (self.params, self.shares(), C::TILE.mn() * C::CLUSTER);
        let (patches, end) =
            (extent.div_ceil(patch), work.steps.end.min(work.steps.start + Self::EARLY_STEPS));
        let mut step = work.steps.start + work.corner.column / patch.column;
        while step < end {
            a.prefetch(params, [work.corner.row, step * C::TILE.k, work.batch]);
            step += patches.column;
        }
        step = work.steps.start + work.corner.row / patch.row;
        while step < end {
            b.prefetch(params, [work.corner.column, step * C::TILE.k, work.batch]);
            step += patches.row;
        }
    }

    /// Takes the copying role.
    #[inline(always)]
    pub fn loader(self) -> Loader<'a, C> {
        Loader { ring: self.pipeline.producer(), mainloop: self }
    }

    /// Where the part of consumer number `consumer` starts in its tiles.
    #[inline(always)]
    pub fn offset(consumer: u32) -> MatrixCoord {
        MatrixCoord::new(consumer % Self::CONSUMERS_OF_TILE * C::Mma::EXTENT.row, 0)
    }

    /// Whether that consumer has a part in the block's tile with this `number`, counted from 0.
    #[inline(always)]
    pub fn has_part(consumer: u32, number: u32) -> bool {
        !C::IS_PING_PONG || number % 2 == consumer
    }

    /// Takes the multiplying role, as consumer number `consumer`.
    #[inline(always)]
    pub fn multiplier(self, consumer: u32) -> Multiplier<C> {
        let (first_row, turns) = (Self::offset(consumer).row, Self::TURNS_OFFSET);
        Multiplier {
            a: SharedOperand::new(self.stages.cast()).offset(first_row, 0),
            b: SharedOperand::new(self.stages.byte_offset(Self::A_BYTES).cast()),
            ring: self.pipeline.consumer(),
            turns: Turns::new(self.stages.byte_offset(turns).cast(), consumer % 2),
            is_staggered: false,
        }
    }

    #[inline(always)]
    fn shares(&self) -> (Multicast<TileA<C>>, Multicast<TileB<C>>) {
        let place = place_in_cluster(cluster::block_rank(), C::CLUSTER);
        (
            TileA::<C>::multicast(place).starting_at(self.first_rank),
            TileB::<C>::multicast(place).starting_at(self.first_rank),
        )
    }
}
