//! How Hopper's persistent kernel spends a block's threads, registers and shared memory. Host and device both
//! take it from here.

use core::marker::PhantomData;

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::wgmma::Major;
use falchion_arch::{Arch, Resources, cluster, thread, warp, warpgroup};
use falchion_core::{Element, MatrixCoord};
use falchion_epilogue::TMA_STORE_BYTES;
use falchion_threadblock::scheduler::place_in_cluster;
use falchion_threadblock::tile_iterator::GemmOperand;
use falchion_threadblock::tma_mainloop::{TmaConfig, TmaMainloop};
use falchion_warp::{TiledMma, WarpgroupMma};

const WARPS_PER_GROUP: u32 = warpgroup::THREADS / warp::THREADS;

/// The rows of one `wgmma`.
const ATOM_ROWS: u32 = 64;

/// What a warp of the first warpgroup does. The other warpgroups are the consumers.
pub(crate) enum Chore {
    /// Copies A and B.
    Load,
    /// Fetches what the epilogue of one consumer reads.
    Prefetch {
        consumer: u32,
    },
    Rest,
}

/// The plan for configuration `C`.
pub(crate) struct BlockPlan<C>(PhantomData<C>);

impl<C: TmaConfig> BlockPlan<C> {
    /// What to declare the kernel with.
    pub const RESOURCES: Resources =
        Resources::new(Arch::Sm90a, (1 + Self::CONSUMERS) * warpgroup::THREADS)
            .with_cluster([C::CLUSTER.row * C::CLUSTER.column, 1, 1])
            .with_shared_bytes(Self::SHARED_BYTES)
            .with_resident_blocks(1 + Self::IS_SMALL as u32);

    /// The threads that share a cluster's patch.
    pub const PATCH_THREADS: u32 = C::CLUSTER.row * C::CLUSTER.column * Self::TILE_THREADS;

    /// Whether each thread can have as many registers as any.
    pub const HAS_ALL_REGISTERS: bool = Self::CONSUMERS == 1 && !Self::IS_SMALL;

    /// Whether two blocks can share a multiprocessor, where each hides the other's waits.
    const IS_SMALL: bool =
        Self::CONSUMERS == 1 && C::TILE.m * C::TILE.n <= 64 * 64 && fits_twice(Self::SHARED_BYTES);
    const SHARED_BYTES: u32 = Self::STORE_BYTES + TmaMainloop::<C>::SHARED_BYTES;
    const TILE_THREADS: u32 = TmaMainloop::<C>::CONSUMERS_OF_TILE * warpgroup::THREADS;
    const CONSUMERS: u32 = TmaMainloop::<C>::CONSUMERS;
    const STORE_BYTES: u32 = Self::CONSUMERS * WARPS_PER_GROUP * TMA_STORE_BYTES;

    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub(crate) fn store_memory(&self) -> SharedPtr<u8> {
        shared::base()
    }

    #[inline(always)]
    pub(crate) fn mainloop_memory(&self) -> SharedPtr<u8> {
        shared::base().offset(Self::STORE_BYTES)
    }

    #[inline(always)]
    pub(crate) fn is_consumer(&self) -> bool {
        warp::index() >= WARPS_PER_GROUP
    }

    /// The calling warp's number among the consumers' warps, and that of its consumer.
    #[inline(always)]
    pub(crate) fn consumer(&self) -> (u32, u32) {
        let warp = warp::index() - WARPS_PER_GROUP;
        (warp, warp / WARPS_PER_GROUP)
    }

    #[inline(always)]
    pub(crate) fn chore(&self) -> Chore {
        match warp::index() {
            0 => Chore::Load,
            index if index <= Self::CONSUMERS => Chore::Prefetch { consumer: index - 1 },
            _ => Chore::Rest,
        }
    }

    /// A consumer and its prefetcher meet at the start of each tile.
    #[inline(always)]
    pub(crate) fn meet(&self, consumer: u32) {
        let barrier = TmaMainloop::<C>::FIRST_FREE_BARRIER + thread::opaque(consumer);
        thread::sync_some_threads(barrier, warpgroup::THREADS + warp::THREADS);
    }

    /// A consumer's number among the [`PATCH_THREADS`](Self::PATCH_THREADS).
    #[inline(always)]
    pub(crate) fn thread_in_patch(&self) -> u32 {
        let in_tile = (thread::thread_idx_x() - warpgroup::THREADS) % Self::TILE_THREADS;
        cluster::block_rank() * Self::TILE_THREADS + in_tile
    }

    /// Where the first value of the thread with that number lies.
    #[inline(always)]
    pub(crate) fn offset_in_patch(thread: u32) -> MatrixCoord {
        let (rank, thread) = (thread / Self::TILE_THREADS, thread % Self::TILE_THREADS);
        let consumer = MatrixCoord::new(thread / warpgroup::THREADS * C::Mma::EXTENT.row, 0);
        place_in_cluster(rank, C::CLUSTER) * C::TILE.mn()
            + consumer
            + C::Mma::thread_offset(thread % warpgroup::THREADS)
    }

    // The two counts share out a multiprocessor's 512 registers for each 128 threads. Beside a single
    // consumer every thread already has the most it can.

    #[inline(always)]
    pub(crate) fn release_registers(&self) {
        match Self::CONSUMERS {
            2 => warpgroup::release_registers::<40>(),
            3 => warpgroup::release_registers::<32>(),
            _ => {}
        }
    }

    #[inline(always)]
    pub(crate) fn claim_registers(&self) {
        match Self::CONSUMERS {
            2 => warpgroup::claim_registers::<232>(),
            3 => warpgroup::claim_registers::<160>(),
            _ => {}
        }
    }
}

/// Whether a multiprocessor has room for two blocks with this much shared memory. Each takes 1 KiB more.
pub(crate) const fn fits_twice(shared_bytes: u32) -> bool {
    2 * shared_bytes + 1024 <= Resources::MAX_SHARED_BYTES
}

/// How many atoms each consumer stacks: up to three consumers take one each, and two share more. In
/// ping-pong each has the whole tile.
pub const fn repeats(tile_rows: u32, is_ping_pong: bool) -> usize {
    let atoms = tile_rows.div_ceil(ATOM_ROWS) as usize;
    match atoms {
        _ if is_ping_pong => atoms,
        ..=3 => 1,
        _ => atoms / 2,
    }
}

/// Stops compilation, naming the rule, if the kernel cannot be built from `C`.
// With `track_caller` the error lies at the declaration, and quotes nothing from here.
#[track_caller]
pub const fn validate<C: TmaConfig>() {
    validate_mainloop::<C>();
    assert!(C::TILE.n.is_multiple_of(64), "the tile's N must be a multiple of 64");
    validate_shared_memory::<C>();
}

/// The rules that both of Hopper's kernels have.
#[track_caller]
pub(crate) const fn validate_mainloop<C: TmaConfig>() {
    let (tile, mma) = (C::TILE, C::Mma::EXTENT);
    let consumers = tile.m / mma.row;
    assert!(
        tile.m.is_multiple_of(mma.row) && matches!(consumers, 1..=3),
        "warpgroups take 64 rows at a time: make the tile's M 64, 128, 192 or a multiple of 128"
    );
    assert!(
        tile.n == mma.column,
        "the tile's N must be that of the atom: give `tile` and `Wgmma` the same N"
    );
    let k_bits = tile.k * <C::Mma as TiledMma>::ElementA::BITS;
    assert!(
        k_bits > 0 && k_bits.is_multiple_of(1024),
        "the tile's K must be a multiple of 128 bytes: of 64 for 16-bit elements, 128 for 8-bit \
         ones and 32 for `tf32`"
    );
    let is_k_major = <C::A as GemmOperand>::Major::IS_K && <C::B as GemmOperand>::Major::IS_K;
    assert!(
        is_k_major || <C::Mma as TiledMma>::ElementA::BITS == 16,
        "`wgmma` reads 8-bit and `tf32` operands only with K contiguous: use \
         `layouts: (RowMajor, ColumnMajor)`"
    );
    let (sums, most) =
        (mma.row * mma.column / warpgroup::THREADS, if consumers == 3 { 96 } else { 128 });
    let piece = if C::Mma::HAS_SHORT_SUMS { sums / C::Mma::REPEATS } else { 0 };
    assert!(
        sums <= most && sums + piece <= most * 3 / 2,
        "the tile's accumulator does not fit the registers: use a smaller M or N"
    );
    assert!(C::STAGES >= 2, "the mainloop needs at least 2 stages");
    assert!(matches!(C::CLUSTER.row * C::CLUSTER.column, 1..=8), "a cluster has 1 to 8 blocks");
}

/// A function's constants are evaluated on entry, and these make sense only for a valid tile.
#[track_caller]
const fn validate_shared_memory<C: TmaConfig>() {
    assert!(
        BlockPlan::<C>::SHARED_BYTES <= Resources::MAX_SHARED_BYTES,
        "the stages and the output's buffers need more than 227 KiB of shared memory: \
         use fewer stages or a smaller tile"
    );
}
