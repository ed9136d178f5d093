//! How a block's warps share its tile.

use core::marker::PhantomData;

use falchion_arch::warp;
use falchion_core::{GemmCoord, MatrixCoord};
use falchion_warp::{TiledMma, WarpMma};

use super::WarpConfig;

/// A warp's place among those of its block, which are counted along M, then N, then K.
#[derive(Debug)]
pub struct WarpGrid<C> {
    index: u32,
    config: PhantomData<C>,
}

impl<C: WarpConfig> WarpGrid<C> {
    /// The warps along each axis.
    pub const SHAPE: GemmCoord = {
        let (tile, warp) = (C::TILE, C::Mma::EXTENT);
        assert!(
            tile.m.is_multiple_of(warp.row) && tile.n.is_multiple_of(warp.column),
            "the tile's M and N must be multiples of a warp's"
        );
        GemmCoord::new(tile.m / warp.row, tile.n / warp.column, C::PARTITIONS)
    };

    /// The threads of a block.
    pub const THREADS: u32 = Self::SHAPE.m * Self::SHAPE.n * Self::SHAPE.k * warp::THREADS;

    /// How many times a warp loads fragments in one k-tile.
    pub(super) const LOADS: u32 = {
        let depth = C::PARTITIONS * C::Mma::DEPTH;
        assert!(
            C::TILE.k > 0 && C::TILE.k.is_multiple_of(depth),
            "the tile's K must give each partition a multiple of the product's depth"
        );
        C::TILE.k / depth
    };

    /// The place of the calling warp.
    #[inline(always)]
    pub fn place() -> Self {
        Self::place_of(warp::index())
    }

    /// The place of the warp with this index.
    #[inline(always)]
    pub fn place_of(index: u32) -> Self {
        Self { index, config: PhantomData }
    }

    /// The warp's number among the warps of its partition.
    #[inline(always)]
    pub fn part(&self) -> u32 {
        self.index % (Self::SHAPE.m * Self::SHAPE.n)
    }

    /// The warp's partition of K.
    #[inline(always)]
    pub fn partition(&self) -> u32 {
        self.index / (Self::SHAPE.m * Self::SHAPE.n) % Self::SHAPE.k
    }

    /// Where the warp's accumulator starts in the tile.
    #[inline(always)]
    pub fn offset(&self) -> MatrixCoord {
        MatrixCoord::new(self.part() % Self::SHAPE.m, self.part() / Self::SHAPE.m) * C::Mma::EXTENT
    }
}
