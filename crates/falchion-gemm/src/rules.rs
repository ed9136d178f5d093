//! The rules for a configuration of Hopper's kernels, which stop compilation with a sentence.
//!
//! A function's constants are evaluated on entry. So those that make sense only for a valid tile are checked
//! in functions of their own. With `track_caller` an error lies at the declaration, and quotes nothing from here.

use falchion_arch::wgmma::Major;
use falchion_arch::{Resources, warpgroup};
use falchion_core::Element;
use falchion_epilogue::ClusterEpilogue;
use falchion_threadblock::Collective;
use falchion_threadblock::load::StageLoad;
use falchion_threadblock::tile_iterator::GemmOperand;
use falchion_threadblock::tma_mainloop::TmaMainloop;
use falchion_warp::TiledMma;

use crate::warp_specialized::Block;

/// The rows of one `wgmma`.
const ATOM_ROWS: u32 = 64;

const SM_REGISTERS: u32 = 65_536;

/// Whether an SM has room for two blocks with this much shared memory. Each takes 1 KiB more.
pub(crate) const fn fits_twice(shared_bytes: u32) -> bool {
    2 * shared_bytes + 1024 <= Resources::MAX_SHARED_BYTES
}

/// The blocks that an SM holds, if each has this much shared memory and this many registers. It is at least 1.
pub(crate) const fn resident_blocks(shared_bytes: u32, registers: u32) -> u32 {
    let by_memory = (Resources::MAX_SHARED_BYTES + 1024) / (shared_bytes + 1024);
    let by_registers = if registers < SM_REGISTERS { SM_REGISTERS / registers } else { 1 };
    if by_memory < by_registers { by_memory } else { by_registers }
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

/// Stops compilation, naming the rule, if the persistent kernel cannot be built from `C`.
#[track_caller]
pub const fn validate<C: Collective>() {
    validate_mainloop::<C>(128);
    assert!(C::TILE.n.is_multiple_of(64), "the tile's N must be a multiple of 64");
    validate_shared_memory::<C>();
}

/// Stops compilation, naming the rule, if the compact kernel cannot be built from `C`.
#[track_caller]
pub const fn validate_compact<C: Collective>() {
    validate_mainloop::<C>(192);
    assert!(C::TILE.n.is_multiple_of(16), "the atom's N must be a multiple of 16");
    validate_compact_shared_memory::<C>();
}

/// Each thread of one or two consumers has room for `most_of_two` accumulators.
#[track_caller]
const fn validate_mainloop<C: Collective>(most_of_two: u32) {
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
    let accumulators = mma.row * mma.column / warpgroup::THREADS;
    let (most, with_step) = if consumers == 3 { (96, 144) } else { (most_of_two, 192) };
    assert!(
        accumulators <= most && accumulators + TmaMainloop::<C>::STEP_REGISTERS <= with_step,
        "the tile's accumulator does not fit the registers: use a smaller M or N"
    );
    assert!(
        !C::IS_SWAPPED || C::CLUSTER.row == 1 || C::CLUSTER.column == 1,
        "the cluster of a swapped kernel is one row or one column"
    );
    assert!(C::STAGES >= 2, "the mainloop needs at least 2 stages");
    assert!(matches!(C::CLUSTER.row * C::CLUSTER.column, 1..=8), "a cluster has 1 to 8 blocks");
    assert!(
        (C::LoadA::SHARERS == 1 || C::LoadA::SHARERS == C::CLUSTER.column)
            && (C::LoadB::SHARERS == 1 || C::LoadB::SHARERS == C::CLUSTER.row),
        "a load multicasts to all blocks of the cluster that need its tile, or to none"
    );
    // A line of a tile has 128 bytes, and a block's share of them is whole groups of 8.
    let shares = [(tile.m, C::LoadA::SHARERS), (tile.n, C::LoadB::SHARERS)];
    assert!(
        (shares[0].0 * k_bits / 1024).is_multiple_of(8 * shares[0].1)
            && (shares[1].0 * k_bits / 1024).is_multiple_of(8 * shares[1].1),
        "the cluster must divide each operand's tile into multiples of 8 lines"
    );
    assert!(
        matches!([C::LoadA::THREADS, C::LoadB::THREADS], [1 | 128, 1 | 128]),
        "a load is issued by 1 thread or by 128"
    );
}

#[track_caller]
const fn validate_shared_memory<C: Collective>() {
    assert!(
        Block::<C>::SHARED_BYTES <= Resources::MAX_SHARED_BYTES,
        "the stages and the output's buffers need more than 227 KiB of shared memory: \
         use fewer stages or a smaller tile"
    );
}

#[track_caller]
const fn validate_compact_shared_memory<C: Collective>() {
    assert!(
        TmaMainloop::<C>::SHARED_BYTES <= Resources::MAX_SHARED_BYTES,
        "the stages need more than 227 KiB of shared memory: use fewer stages or a smaller tile"
    );
    assert!(
        ClusterEpilogue::<C::Mma>::shared_bytes(C::TILE.mn(), C::IS_SWAPPED)
            <= TmaMainloop::<C>::RING_BYTES,
        "the tile's accumulators must fit in the place of its stages: use more stages"
    );
}
