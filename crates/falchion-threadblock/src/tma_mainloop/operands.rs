//! The tiles of A and B, and how the blocks of a cluster share the work of loading them.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::wgmma::{Input, Major};
use falchion_core::MatrixCoord;
use falchion_warp::{OperandTile, SharedOperand, SwizzledTile};

use super::{Params, TmaConfig};
use crate::config::{TileA, TileB};

/// A tile that several blocks of a cluster need.
pub trait SharedTile: OperandTile<Element: Input> + Sized {
    const SHARED: SwizzledTile = SharedOperand::<Self>::LAYOUT;
    const SHARERS: u32;
    /// 0 for A, and 1 for B.
    const OPERAND: usize;

    /// The share of the block at `place` in the cluster.
    fn multicast(place: MatrixCoord) -> Multicast<Self>;
}

/// The blocks in one row of a cluster need the same rows of A.
impl<C: TmaConfig> SharedTile for TileA<C> {
    const SHARERS: u32 = C::CLUSTER.column;
    const OPERAND: usize = 0;

    #[inline(always)]
    fn multicast(place: MatrixCoord) -> Multicast<Self> {
        Multicast::new(place.column, place.row, C::CLUSTER.row)
    }
}

/// The blocks in one column of a cluster need the same columns of B.
impl<C: TmaConfig> SharedTile for TileB<C> {
    const SHARERS: u32 = C::CLUSTER.row;
    const OPERAND: usize = 1;

    #[inline(always)]
    fn multicast(place: MatrixCoord) -> Multicast<Self> {
        Multicast::new(place.row, place.column * C::CLUSTER.row, 1)
    }
}

/// One block's share of a tile: a run of its lines, which the block copies to all the sharers.
pub struct Multicast<T> {
    first_line: u32,
    ranks: u16,
    tile: PhantomData<T>,
}

impl<T: SharedTile> Multicast<T> {
    /// The largest box that crosses neither from one panel nor from one share into the next.
    pub const BOX: [u32; 2] = {
        let lines = gcd(Self::LINES, T::SHARED.extent().strided);
        assert!(
            T::SHARED.lines().is_multiple_of(T::SHARERS)
                && lines.is_multiple_of(SwizzledTile::GROUP_LINES),
            "the cluster must divide each operand's tile into multiples of 8 lines"
        );
        [T::SHARED.line_elements(), if lines > 256 { gcd(lines, 256) } else { lines }]
    };

    const LINES: u32 = T::SHARED.lines() / T::SHARERS;

    /// Share `index`, among sharers whose ranks start at `first_rank` and are `rank_step` apart.
    #[inline(always)]
    fn new(index: u32, first_rank: u32, rank_step: u32) -> Self {
        let ranks = (0..T::SHARERS).fold(0, |ranks, sharer| ranks | 1 << (sharer * rank_step));
        Self { first_line: index * Self::LINES, ranks: ranks << first_rank, tile: PhantomData }
    }

    /// The same share, in a patch whose ranks start at `first_rank`.
    #[inline(always)]
    pub fn starting_at(self, first_rank: u32) -> Self {
        Self { ranks: self.ranks << first_rank, ..self }
    }

    /// Starts fetching the operand's maps, so that the first copies need not wait for them.
    #[inline(always)]
    pub fn prefetch_maps(params: &Params) {
        let end = params.ends[T::OPERAND];
        params.maps[T::OPERAND].prefetch();
        if T::Major::IS_K && end != u32::MAX && !end.is_multiple_of(Self::BOX[1]) {
            params.edges[T::OPERAND].prefetch();
        }
    }

    /// The bytes that all sharers together copy into a tile that starts at this M or N.
    #[inline(always)]
    pub fn tile_bytes(&self, params: &Params, mn: u32) -> u32 {
        let unit = if T::Major::IS_K { 1 } else { Self::BOX[0] };
        let left = params.ends[T::OPERAND].saturating_sub(mn).min(T::MN);
        left.next_multiple_of(unit) * const { T::SHARED.bytes() / T::MN }
    }

    /// Starts fetching this share of the tile at (M or N, K, batch) into L2.
    #[inline(always)]
    pub fn prefetch(&self, params: &Params, at: [u32; 3]) {
        self.each_box(params, at, |_, map, from| tma::prefetch(map, from));
    }

    /// Starts copying this share of the tile at (M or N, K, batch) into the tile at `start`.
    #[inline(always)]
    pub fn load(&self, start: SharedPtr<u8>, params: &Params, at: [u32; 3], barrier: Mbarrier) {
        self.each_box(
            params,
            at,
            #[inline(always)]
            |line, map, from| {
                let to = start.offset(line * SwizzledTile::LINE_BYTES);
                match T::SHARERS {
                    1 => tma::load(to, map, from, barrier),
                    _ => tma::load_multicast(to, map, from, barrier, self.ranks),
                }
            },
        );
    }

    /// Calls `copy` with the line of the tile at which each box starts, its map and its coordinates.
    #[inline(always)]
    fn each_box(
        &self,
        params: &Params,
        [mn, k, batch]: [u32; 3],
        copy: impl Fn(u32, &TensorMap, [u32; 3]),
    ) {
        for index in 0..Self::LINES / Self::BOX[1] {
            let line = self.first_line + index * Self::BOX[1];
            let from = T::pitch_linear(mn, k) + const { &T::SHARED }.line_start(line);
            let start = if T::Major::IS_K { from.strided } else { from.contiguous };
            let left = params.ends[T::OPERAND].saturating_sub(start);
            let maps =
                if T::Major::IS_K && left < Self::BOX[1] { &params.edges } else { &params.maps };
            if left > 0 {
                let slice = batch & params.batch_masks[T::OPERAND];
                copy(line, &maps[T::OPERAND], [from.contiguous, from.strided, slice]);
            }
        }
    }
}

const fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
