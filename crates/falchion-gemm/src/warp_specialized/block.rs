//! A block of the persistent kernel: its shared memory, and where its consumers' threads lie in a patch.

use core::marker::PhantomData;

use falchion_arch::{cluster, thread, warp, warpgroup};
use falchion_core::MatrixCoord;
use falchion_epilogue::{TMA_STORE_BYTES, TURNING_BYTES};
use falchion_threadblock::Collective;
use falchion_threadblock::scheduler::place_in_cluster;
use falchion_threadblock::tma_mainloop::TmaMainloop;
use falchion_warp::{Accumulator, TiledMma};

use crate::rules::fits_twice;

/// The block for the collective `C`. Its first warpgroup is the producer's.
pub(crate) struct Block<C>(PhantomData<C>);

impl<C: Collective> Block<C> {
    /// The shared memory for the consumer warps' stores.
    pub const STORE_BYTES: u32 = TmaMainloop::<C>::CONSUMERS * warpgroup::THREADS / warp::THREADS
        * if C::IS_SWAPPED { TURNING_BYTES } else { TMA_STORE_BYTES };
    pub const SHARED_BYTES: u32 = Self::STORE_BYTES + TmaMainloop::<C>::SHARED_BYTES;

    /// The blocks on an SM. Two small ones hide each other's waits.
    pub const RESIDENT: u32 = {
        let is_small = TmaMainloop::<C>::CONSUMERS == 1 && C::TILE.m * C::TILE.n <= 64 * 64;
        1 + (is_small && fits_twice(Self::SHARED_BYTES)) as u32
    };

    /// Whether the kernel takes pieces of a split K. A swapped one would hold its accumulators twice to add those.
    pub const SPLITS_K: bool = !C::IS_SWAPPED || Accumulator::<C::Mma>::LEN <= 64;

    /// Whether each thread can have all 255 registers.
    pub const HAS_ALL_REGISTERS: bool = TmaMainloop::<C>::CONSUMERS == 1 && Self::RESIDENT == 1;

    /// The consumer threads that share a cluster's patch.
    pub const PATCH_THREADS: u32 = TmaMainloop::<C>::PATCH_BLOCKS * Self::TILE_THREADS;
    const TILE_THREADS: u32 = TmaMainloop::<C>::CONSUMERS_OF_TILE * warpgroup::THREADS;

    /// The calling warp's number among the consumers' warps.
    #[inline(always)]
    pub fn consumer_warp() -> u32 {
        warp::index() - warpgroup::THREADS / warp::THREADS
    }

    /// The calling consumer thread's number among the [`PATCH_THREADS`](Self::PATCH_THREADS).
    #[inline(always)]
    pub fn thread_in_patch() -> u32 {
        let in_tile = (thread::thread_idx_x() - warpgroup::THREADS) % Self::TILE_THREADS;
        cluster::block_rank() * Self::TILE_THREADS + in_tile
    }

    /// Where the first accumulator of the thread with that number lies in the patch.
    #[inline(always)]
    pub fn offset_in_patch(thread: u32) -> MatrixCoord {
        let (rank, thread) = (thread / Self::TILE_THREADS, thread % Self::TILE_THREADS);
        let consumer = MatrixCoord::new(thread / warpgroup::THREADS * C::Mma::EXTENT.row, 0);
        place_in_cluster(rank, C::CLUSTER) * C::TILE.mn()
            + consumer
            + C::Mma::thread_offset(thread % warpgroup::THREADS)
    }
}
