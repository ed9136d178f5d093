//! A and B in global memory.

use core::ops::Range;

use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::Major;
use falchion_arch::{global, thread};
use falchion_core::{Element, GemmCoord, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_packed::GlobalWeight;
use falchion_warp::{OperandTile, TurnedTile};

use super::feed::{Feed, FeedA, FeedB};
use super::ring::rings;
use super::{WarpConfig, WarpGrid};
use crate::config::{GemmConfig, TileA, TileB};

/// What one prefetch brings into L2.
const PREFETCH_BITS: u32 = 512;

/// A and B in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operands {
    pub(super) starts: [*const u8; 2],
    pub(super) lds: [u64; 2],
    pub(super) size: GemmCoord,
    pub(super) first_k: u32,
    /// B, if it is a packed weight, and which of its batches.
    pub(super) weight: GlobalWeight,
    pub(super) batch: u32,
}

impl Operands {
    /// The operands of a product of this `size`, with their leading dimensions in elements.
    ///
    /// # Safety
    /// In each launch that uses the result, they must have the types and orders of its configuration, and be as
    /// [`GemmGlobalIterator::new`](crate::tile_iterator::GemmGlobalIterator::new) asks for vectors of 16 bytes, or
    /// of one element if the configuration [is unaligned](GemmConfig::IS_UNALIGNED). If K is 0, nothing is read.
    #[inline(always)]
    pub const unsafe fn new(starts: [*const u8; 2], lds: [u64; 2], size: GemmCoord) -> Self {
        Self { starts, lds, size, first_k: 0, weight: GlobalWeight::EMPTY, batch: 0 }
    }

    /// The operands with one `batch` of a packed `weight` as B.
    ///
    /// # Safety
    /// The weight must have that batch, and the product's N and K.
    #[inline(always)]
    pub const unsafe fn with_weight(self, weight: GlobalWeight, batch: u32) -> Self {
        Self { weight, batch, ..self }
    }

    /// The operands cut down to these `terms` along K.
    ///
    /// # Safety
    /// In an operand whose K is contiguous, they must start and end at whole vectors, or end where K does or beyond.
    #[inline(always)]
    pub unsafe fn with_terms(self, terms: Range<u32>) -> Self {
        Self {
            size: GemmCoord { k: self.size.k.min(terms.end), ..self.size },
            first_k: terms.start,
            ..self
        }
    }

    /// The operands cut down to these `k_tiles` of the configuration `C`, which count from their first term.
    #[inline(always)]
    pub fn only<C: GemmConfig>(self, k_tiles: Range<u32>) -> Self {
        let term = |k_tile: u32| self.first_k + k_tile * C::TILE.k;
        let size = GemmCoord { k: self.size.k.min(term(k_tiles.end)), ..self.size };
        Self { size, first_k: term(k_tiles.start), ..self }
    }

    /// Starts fetching the first k-tile of the tile at `corner` into L2. The whole block calls this, and the
    /// previous kernel may still be writing global memory.
    #[inline(always)]
    pub fn prefetch<C: WarpConfig>(&self, corner: MatrixCoord) {
        self.prefetch_operand::<C, TileA<C>>(0, corner.row, self.size.m);
        self.prefetch_operand::<C, TileB<C>>(1, corner.column, self.size.n);
    }

    #[inline(always)]
    fn prefetch_operand<C: WarpConfig, O: OperandTile>(&self, index: usize, mn: u32, end: u32) {
        match O::Major::is_turned() {
            true => self.prefetch_in_order::<C, TurnedTile<O>>(index, mn, end),
            false => self.prefetch_in_order::<C, O>(index, mn, end),
        }
    }

    #[inline(always)]
    fn prefetch_in_order<C: WarpConfig, O: OperandTile>(&self, index: usize, mn: u32, end: u32) {
        let (line, threads) = (PREFETCH_BITS / O::Element::BITS, WarpGrid::<C>::THREADS);
        let (origin, end) = (O::pitch_linear(mn, self.first_k), O::pitch_linear(end, self.size.k));
        let across = O::EXTENT.contiguous.div_ceil(line);
        for round in 0..(across * O::EXTENT.strided).div_ceil(threads) {
            let number = round * threads + thread::thread_idx_x();
            let step = PitchLinearCoord::new(number % across * line, number / across);
            let at = origin + step;
            if (step.strided < O::EXTENT.strided)
                & (at.strided < end.strided)
                & (at.contiguous < end.contiguous)
            {
                let elements = u64::from(at.strided) * self.lds[index] + u64::from(at.contiguous);
                let bytes = elements.wrapping_mul(O::Element::BITS.into()) / 8;
                global::prefetch(self.starts[index].wrapping_add(bytes as usize));
            }
        }
    }

    /// The number of k-tiles.
    #[inline(always)]
    pub(super) fn k_tiles<C: WarpConfig>(&self) -> u32 {
        self.size.k.saturating_sub(self.first_k).div_ceil(C::TILE.k)
    }

    /// The calling thread's feeds for the tile at `corner`.
    #[inline(always)]
    pub(super) fn feeds<C: WarpConfig>(
        &self,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> (FeedA<C>, FeedB<C>) {
        let [a, b] = rings::<C>(shared);
        (Feed::new(self, 0, corner, a), Feed::new(self, 1, corner, b))
    }
}
