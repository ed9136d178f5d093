//! `complement`.

use super::builder::{Builder, narrow};
use super::{Layout, LayoutError, Leaf};
use crate::attempt::attempt;

impl Layout {
    /// The increasing layout that fills the gaps of `self` and extends it to cover `0..cover`.
    ///
    /// With the leaves sorted by stride, and those of size 1 or stride 0 ignored, each stride must
    /// be a multiple of the size times stride before it.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// assert_eq!(layout!((4, 2) : (1, 8)).complement(32), Ok(layout!((2, 2) : (4, 16))));
    /// ```
    pub const fn complement(&self, cover: u64) -> Result<Self, LayoutError> {
        if cover == 0 {
            return Err(LayoutError::ZeroSize);
        }
        let (mut gaps, filled) = attempt!(self.gaps(false));
        if filled < cover as u128 {
            let stride = filled as u64;
            attempt!(gaps.push_coalesced(Leaf { size: cover.div_ceil(stride), stride }));
        }
        gaps.finish_flat()
    }

    /// The increasing starts of at least `count` disjoint copies of `self`. Unlike a complement, they
    /// may leave padding unfilled.
    pub(super) const fn starts_of_copies(&self, count: u64) -> Result<Self, LayoutError> {
        let (mut gaps, filled) = attempt!(self.gaps(true));
        let size = count.div_ceil(gaps.written().size());
        if size > 1 {
            attempt!(gaps.push_coalesced(Leaf { size, stride: attempt!(narrow(filled)) }));
        }
        gaps.finish_flat()
    }

    /// The leaves that step through the gaps of `self`, and the range that the two then span.
    const fn gaps(&self, allow_padding: bool) -> Result<(Builder, u128), LayoutError> {
        let sorted = self.leaves_by_stride();
        let mut gaps = Builder::new();
        let (mut filled, mut i) = (1, 0);
        while i < self.count {
            let Leaf { size, stride } = sorted[i];
            if size > 1 && stride > 0 {
                let span = attempt!(narrow(filled));
                if stride < span || !(allow_padding || stride.is_multiple_of(span)) {
                    return Err(LayoutError::NoComplement { stride, span });
                }
                attempt!(gaps.push_coalesced(Leaf { size: stride / span, stride: span }));
                filled = sorted[i].span();
            }
            i += 1;
        }
        Ok((gaps, filled))
    }

    /// The leaf array with its first `self.count` entries sorted by increasing stride.
    pub(super) const fn leaves_by_stride(&self) -> [Leaf; Self::MAX_LEAVES] {
        let mut sorted = self.leaves;
        let mut i = 1;
        while i < self.count {
            let mut j = i;
            while j > 0 && sorted[j - 1].stride > sorted[j].stride {
                sorted.swap(j - 1, j);
                j -= 1;
            }
            i += 1;
        }
        sorted
    }
}
