//! The two inverses.

use super::builder::Builder;
use super::{Layout, LayoutError, Leaf};
use crate::attempt::attempt;

impl Layout {
    /// A layout `R` with `self(R(x)) = x`, and the largest one if `self` is injective.
    ///
    /// Of several leaves with one stride it follows the first.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// assert_eq!(layout!((4, 3) : (3, 1)).right_inverse(), Ok(layout!((3, 4) : (4, 1))));
    /// assert_eq!(layout!((4, 2) : (1, 0)).right_inverse(), Ok(layout!(4 : 1)));
    /// ```
    pub const fn right_inverse(&self) -> Result<Self, LayoutError> {
        let flat = attempt!(self.coalesce());
        let mut inverse = Builder::new();
        let mut covered = 1;
        while let Some(leaf) = flat.inverse_of_leaf_with_stride(covered) {
            attempt!(inverse.push_coalesced(leaf));
            covered *= leaf.size;
        }
        inverse.finish_flat()
    }

    /// A layout `L` for which `L(self(x))` is the first index with the value `self(x)`. That is `x`,
    /// unless a leaf has stride 0.
    ///
    /// With the other leaves of `self.coalesce()` sorted by stride, each stride must be a multiple of
    /// the one before, and at least that leaf's size times stride.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// assert_eq!(layout!((8, 8) : (1, 9)).left_inverse(), Ok(layout!((9, 8) : (1, 8))));
    /// ```
    pub const fn left_inverse(&self) -> Result<Self, LayoutError> {
        let flat = attempt!(self.coalesce());
        let sorted = flat.leaves_by_stride();
        if let (1.., Ok(gaps)) = (sorted[0].stride, flat.complement(1)) {
            // This inverse is a bijection, since it gives the gaps the indices past the size.
            return attempt!(Self::tuple(&[flat, gaps])).right_inverse();
        }
        // A leaf's digit is read from the range between its stride and the next larger one.
        let mut inverse = Builder::new();
        let (mut below, mut weight, mut i) = (Leaf { size: 1, stride: 1 }, 0, 0);
        while i < flat.count {
            let stride = sorted[i].stride;
            if let (1.., Some(leaf)) = (stride, flat.inverse_of_leaf_with_stride(stride)) {
                if !stride.is_multiple_of(below.stride) {
                    return Err(LayoutError::NoLeftInverse { stride, smaller: below.stride });
                }
                if (stride as u128) < below.span() {
                    return Err(LayoutError::NotInjective);
                }
                let size = stride / below.stride;
                attempt!(inverse.push_coalesced(Leaf { size, stride: weight }));
                (below, weight) = (sorted[i], leaf.stride);
            }
            i += 1;
        }
        let size = sorted[flat.count - 1].size;
        attempt!(inverse.push_coalesced(Leaf { size, stride: weight }));
        inverse.finish_flat()
    }

    /// The size of the first leaf that has this stride, with the weight of its digit in an index.
    const fn inverse_of_leaf_with_stride(&self, stride: u64) -> Option<Leaf> {
        let (mut weight, mut i) = (1, 0);
        while i < self.count {
            let leaf = self.leaves[i];
            if leaf.stride == stride {
                return Some(Leaf { size: leaf.size, stride: weight });
            }
            weight *= leaf.size;
            i += 1;
        }
        None
    }
}
