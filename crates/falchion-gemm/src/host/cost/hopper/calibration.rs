//! The constants of the model for Hopper's kernels.
//!
//! They were fitted together, as `docs/choice.md` says. They rank kernels well, but each alone is only roughly
//! what its name says. Unless a comment gives another unit, a constant is in cycles.

/// The share of the SMs that clusters of 1 to 8 blocks can fill, since each stays in one GPC.
pub const FILLED: [f64; 8] = [1.0, 1.0, 0.89, 0.91, 0.84, 0.78, 0.8, 0.91];

/// Bytes in a cycle: of the terms that an SM multiplies, through its shared memory, into it from L2, through
/// all of L2, and into memory.
pub const TENSOR_RATE: f64 = 3820.0;
pub const SHARED_RATE: f64 = 149.0;
pub const LINK_RATE: f64 = 90.0;
pub const CACHE_RATE: f64 = 13_100.0;
pub const WRITE_RATE: f64 = 1850.0;

/// Without the whole of L2, its rate in a long launch falls to so many bytes in a cycle. A launch is long if
/// each SM has more than so many elements of D, or so many k-tiles in several waves.
pub const LONG_CACHE_RATE: f64 = 7830.0;
pub const LONG_SHARE: f64 = 7.0 * 128.0 * 128.0;
pub const LONG_DEPTH: f64 = 1000.0;

/// From a stage's release until it is full again.
pub const REFILL: f64 = 1990.0;
/// The least time of one `wgmma` in a chain.
pub const INSTRUCTION: f64 = 23.0;
/// The barriers of a k-tile.
pub const HANDSHAKE: f64 = 31.0;
/// The factor on a k-tile in ping-pong without the whole of L2, where no other warpgroup has work while one
/// waits for a stage.
pub const STARVING: f64 = 1.1;

/// The extra requests to L2 for a line that crosses one of L2's own, and for one that starts inside a sector.
pub const CROSSING_REQUESTS: f64 = 2.36;
pub const SPLIT_SECTOR_REQUESTS: f64 = 0.889;
/// The share of those extra requests that also occupies the SM's link.
pub const STRADDLING_ON_LINK: f64 = 0.24;

/// The waves that stream-K loses for each wave of pieces, which wait for memory while they last.
pub const STREAMED_DELAY: f64 = 0.55;
/// The share of an operand that each reader fetches from memory again: in a single wave of stream-K, whose
/// patches drift apart along K. Then the share that all readers together do, with slices of K.
pub const STREAMED_MISSES: f64 = 0.3;
pub const SLICED_MISSES: f64 = 0.088;
/// The share that memory loses where a k-tile has 128 bytes of a row. Longer runs lose less.
pub const SHORT_RUN_LOSS: f64 = 0.091;
/// The factor on reading for clusters of more than so many blocks, which load memory's paths unevenly.
pub const UNEVEN_READING: f64 = 1.07;
pub const EVEN_CLUSTER_BLOCKS: u32 = 6;
/// The share that memory loses if no SM is busy. It takes all of them to keep memory busy.
pub const IDLE_LOSS: f64 = 0.03;
/// The share lost by a full single wave of blocks that start beside those of the previous launch, and so are
/// spread unevenly.
pub const CROWDING: f64 = 0.233;

/// For each element of a tile: fused arithmetic, or threads' stores to rows that are not aligned.
pub const HEAVY_EPILOGUE: f64 = 0.1;

/// From a launch until its first loads, and the meeting of a cluster.
pub const START: f64 = 3240.0;
pub const MEETING: f64 = 180.0;
/// The share of the first k-tile's time that nothing overlaps.
pub const FIRST_K_TILE: f64 = 0.8;
/// What a launch gains if its blocks are ready before the previous one has ended. It also gains this share of
/// its time for memory by prefetching, up to a limit, and this share more for each further block on an SM.
pub const EARLY_GAIN: f64 = 770.0;
pub const EARLY_MEMORY_SHARE: f64 = 0.0751;
pub const EARLY_MEMORY_LIMIT: f64 = 30_000.0;
pub const EARLY_RESIDENT_SHARE: f64 = 0.172;

/// A time of `fixed` cycles, and `per_element` more for each element of a tile.
pub struct Linear {
    pub fixed: f64,
    pub per_element: f64,
}

impl Linear {
    pub fn at(&self, elements: f64) -> f64 {
        self.fixed + self.per_element * elements
    }
}

pub mod persistent {
    use super::Linear;

    /// Between two tiles of a block: without ping-pong, and with it.
    pub const BETWEEN: Linear = Linear { fixed: 720.0, per_element: 0.0403 };
    pub const BETWEEN_IN_PING_PONG: f64 = 400.0;
    /// Trading registers at the start.
    pub const SETUP: f64 = 770.0;
    /// Storing the last tile, for each of its elements.
    pub const LAST_STORE: f64 = 0.071;
    /// For each element of all pieces: its trip through the workspace.
    pub const PIECE_TRAFFIC: f64 = 0.00147;
    /// The second launch of parallel split-K.
    pub const SECOND_LAUNCH: f64 = 2710.0;
    /// Clearing the counts and adding the pieces in the same launch, where the elements are those of all
    /// slices of a tile.
    pub const SERIAL_SUM: Linear = Linear { fixed: 9000.0, per_element: 0.045 };
    /// The share of `SERIAL_SUM` that shows in ping-pong, where the pieces are added during other tiles.
    pub const SERIAL_SUM_IN_PING_PONG: f64 = 0.25;
}

pub mod compact {
    use super::Linear;

    /// Between two blocks that take turns in one place on an SM.
    pub const BETWEEN: Linear = Linear { fixed: 3590.0, per_element: 0.06 };
    /// Storing a whole tile, for each element: as it lies, if it is swapped, and more if its rows are not aligned.
    pub const STORE: f64 = 0.06;
    pub const SWAPPED_STORE: f64 = 0.31;
    pub const UNALIGNED_STORE: f64 = 0.284;
    /// Turning a swapped tile back.
    pub const TURNING: f64 = 175.0;
    /// Adding a tile's slices in their cluster, and so much more for each slice.
    pub const CLUSTER_SUM: Linear = Linear { fixed: 892.0, per_element: 0.258 };
    pub const PER_SLICE: f64 = 234.0;
}
