//! The tiles of A and B, and how the blocks of a cluster share the work of loading them.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::wgmma::Input;
use falchion_core::MatrixCoord;
use falchion_warp::{OperandTile, SharedOperand, SwizzledTile};

use super::TmaConfig;
use crate::config::{TileA, TileB};

/// A tile that several blocks of a cluster need.
pub trait SharedTile: OperandTile<Element: Input> + Sized {
    const SHARED: SwizzledTile = SharedOperand::<Self>::LAYOUT;
    const SHARERS: u32;

    /// The share of the block at `place` in the cluster.
    fn multicast(place: MatrixCoord) -> Multicast<Self>;
}

/// The blocks in one row of a cluster need the same rows of A.
impl<C: TmaConfig> SharedTile for TileA<C> {
    const SHARERS: u32 = C::CLUSTER.column;

    #[inline(always)]
    fn multicast(place: MatrixCoord) -> Multicast<Self> {
        Multicast::new(place.column, place.row, C::CLUSTER.row)
    }
}

/// The blocks in one column of a cluster need the same columns of B.
impl<C: TmaConfig> SharedTile for TileB<C> {
    const SHARERS: u32 = C::CLUSTER.row;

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

    /// Starts copying this share of the tile at (M or N, K, batch) into the tile at `start`.
    #[inline(always)]
    #[track_caller]
    pub fn load(
        &self,
        start: SharedPtr<u8>,
        map: &TensorMap,
        [mn, k, batch]: [u32; 3],
        barrier: Mbarrier,
    ) {
        for index in 0..Self::LINES / Self::BOX[1] {
            let line = self.first_line + index * Self::BOX[1];
            let from = T::pitch_linear(mn, k) + const { &T::SHARED }.line_start(line);
            let (from, to) = (
                [from.contiguous, from.strided, batch],
                start.offset(line * SwizzledTile::LINE_BYTES),
            );
            match T::SHARERS {
                1 => tma::load(to, map, from, barrier),
                _ => tma::load_multicast(to, map, from, barrier, self.ranks),
            }
        }
    }
}

const fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
