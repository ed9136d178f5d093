//! Leaving tiles of D, or parts of their K, out of a schedule.

use core::ops::Range;

use falchion_core::MatrixCoord;

use super::{Work, Worklist};

/// The part of a product that a kernel computes, such as a triangle of D or a band of A. It crosses the launch.
///
/// A domain only takes work away from a [`Schedule`](super::Schedule), so batches, groups and split-K stay
/// as they are.
pub trait TileDomain: Copy {
    /// Whether the domain leaves nothing out. A kernel then never calls [`terms`](Self::terms).
    const IS_EVERYTHING: bool = false;

    /// The terms along K that count for `patch`, or `None` to leave that part of D as it is.
    ///
    /// The range grows to whole k-tiles, and stops where K does. Every thread that asks about one patch must
    /// get the same answer.
    fn terms(&self, patch: Patch) -> Option<Range<u32>>;
}

/// The tiles of D that the blocks of one cluster compute together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch {
    /// The batch or group.
    pub batch: u32,
    /// Where the patch starts in D.
    pub corner: MatrixCoord,
    /// The patch's rows and columns, which may reach past the edge of D.
    pub extent: MatrixCoord,
}

/// The domain of a dense product.
#[derive(Clone, Copy, Debug, Default)]
pub struct AllTiles;

impl TileDomain for AllTiles {
    const IS_EVERYTHING: bool = true;

    #[inline(always)]
    fn terms(&self, _: Patch) -> Option<Range<u32>> {
        Some(0..u32::MAX)
    }
}

/// The work of one block that lies in the domain `D`. See [`Worklist::within`].
#[derive(Debug)]
pub struct Within<'a, D> {
    all: Worklist<'a>,
    domain: &'a D,
    tile_k: u32,
}

impl<'a> Worklist<'a> {
    /// The part of this work that lies in `domain`, for k-tiles of `tile_k` elements.
    #[inline(always)]
    pub fn within<D: TileDomain>(self, domain: &'a D, tile_k: u32) -> Within<'a, D> {
        Within { all: self, domain, tile_k }
    }
}

impl<D: TileDomain> Within<'_, D> {
    /// What [`next`](Iterator::next) will return. The compiler does not see that, so between the two calls the work takes no
    /// registers.
    #[inline(always)]
    pub fn peek(&self) -> Option<Work> {
        Self { all: self.all.opaque_copy(), ..*self }.next()
    }

    /// As [`Worklist::pass_over`].
    #[inline(always)]
    pub fn pass_over(&mut self) -> Option<u32> {
        if const { D::IS_EVERYTHING } {
            self.all.pass_over()
        } else {
            self.next().map(|work| work.depth())
        }
    }
}

impl<D: TileDomain> Iterator for Within<'_, D> {
    type Item = Work;

    #[inline(always)]
    fn next(&mut self) -> Option<Work> {
        if const { D::IS_EVERYTHING } {
            return self.all.next();
        }
        loop {
            let (work, Worklist { tile, cluster, place, .. }) = (self.all.next()?, &self.all);
            let (corner, extent) = (work.corner - *place * *tile, *tile * *cluster);
            if let Some(terms) = self.domain.terms(Patch { batch: work.batch, corner, extent }) {
                let end = work.k_tiles.end.min(terms.end.div_ceil(self.tile_k));
                let start = work.k_tiles.start.max(terms.start / self.tile_k).min(end);
                return Some(Work { k_tiles: start..end, ..work });
            }
        }
    }
}
