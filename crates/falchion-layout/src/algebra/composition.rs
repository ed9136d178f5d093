//! `coalesce` and `composition`.

use super::builder::{Builder, narrow};
use super::{Layout, LayoutError, Leaf};
use crate::attempt::attempt;

impl Layout {
    /// The same function with the fewest leaves, and no nesting.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// assert_eq!(layout!((3, 4, 3) : (0, 1, 4)).coalesce(), Ok(layout!((3, 12) : (0, 1))));
    /// ```
    pub const fn coalesce(&self) -> Result<Self, LayoutError> {
        attempt!(self.coalesced_leaves()).finish_flat()
    }

    /// The layout `R` with `R(x) = self(inner(x))`, nested like `inner`.
    ///
    /// Call the running products of the sizes of `self.coalesce()`, the total excluded, its *cuts*.
    /// For each leaf `n:d` of `inner`, each cut must divide `d` or be a multiple of it, and a cut
    /// between `d` and `n·d` must divide `n·d`. Adding the leaves' terms must carry across no cut.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let matrix = layout!((4, 6) : (6, 1));
    /// assert_eq!(matrix.composition(&layout!(6 : 2)), Ok(layout!((2, 3) : (12, 1))));
    /// assert!(matrix.composition(&layout!(4 : 3)).is_err());
    /// ```
    pub const fn composition(&self, inner: &Self) -> Result<Self, LayoutError> {
        let outer = attempt!(self.coalesced_to_cover(inner.cosize()));
        let mut result = Builder::new();
        let mut i = 0;
        while i < inner.count {
            attempt!(result.open(inner.brackets[i].before));
            attempt!(result.append(&attempt!(compose_leaf(outer.leaves(), inner.leaves[i]))));
            result.close(inner.brackets[i].after);
            i += 1;
        }
        attempt!(check_no_carry(outer.leaves(), inner.leaves()));
        result.finish()
    }

    const fn coalesced_leaves(&self) -> Result<Builder, LayoutError> {
        let mut flat = Builder::new();
        let mut i = 0;
        while i < self.count {
            attempt!(flat.push_coalesced(self.leaves[i]));
            i += 1;
        }
        Ok(flat)
    }

    /// The fewest leaves that give the same values below `end`, even if that is past the size.
    const fn coalesced_to_cover(&self, end: u64) -> Result<Self, LayoutError> {
        let mut flat = attempt!(self.coalesced_leaves());
        // Past the size the last leaf takes whatever is left, so there it counts even with size 1.
        let last = self.leaves[self.count - 1];
        if last.size == 1 && end > self.size() {
            match flat.written().leaves().last() {
                Some(previous) if previous.span() == last.stride as u128 => {}
                _ => attempt!(flat.push(last)),
            }
        }
        flat.finish_flat()
    }
}

/// Splits `leaf` at the cuts of `outer` and gives each piece the stride that `outer` has there.
const fn compose_leaf(outer: &[Leaf], leaf: Leaf) -> Result<Layout, LayoutError> {
    let Leaf { size, stride } = leaf;
    if size == 1 || stride == 0 {
        return Layout::try_leaf(size, 0);
    }
    let mut pieces = Builder::new();
    // The next piece steps by `step`, which lies in the leaf of `outer` that begins at `start`.
    let (mut step, mut remaining) = (stride, size);
    let (mut start, mut i) = (1, 0);
    while i < outer.len() {
        let is_last = i + 1 == outer.len();
        let cut = start * outer[i].size;
        if !is_last && !stride.is_multiple_of(cut) && !cut.is_multiple_of(stride) {
            return Err(LayoutError::StrideDivisibility { stride, cut });
        }
        if remaining > 1 && (is_last || step < cut) {
            let piece = if is_last || remaining <= cut / step { remaining } else { cut / step };
            if !remaining.is_multiple_of(piece) {
                return Err(LayoutError::ShapeDivisibility { size, stride, cut });
            }
            let value = attempt!(narrow((step / start) as u128 * outer[i].stride as u128));
            attempt!(pieces.push(Leaf { size: piece, stride: value }));
            (step, remaining) = (cut, remaining / piece);
        }
        start = cut;
        i += 1;
    }
    pieces.finish_flat()
}

/// Checks that the largest remainders of `inner`'s terms sum to less than each cut of `outer`.
///
/// Every stride that matters is already known to divide each cut or to be a multiple of it.
const fn check_no_carry(outer: &[Leaf], inner: &[Leaf]) -> Result<(), LayoutError> {
    let (mut cut, mut i) = (1, 0);
    while i + 1 < outer.len() {
        cut *= outer[i].size;
        let (mut sum, mut j) = (0, 0);
        while j < inner.len() {
            let leaf = inner[j];
            if leaf.stride < cut {
                let below_cut = (cut - leaf.stride) as u128;
                sum += if leaf.reach() < below_cut { leaf.reach() } else { below_cut };
            }
            j += 1;
        }
        if sum >= cut as u128 {
            return Err(LayoutError::Carry { cut });
        }
        i += 1;
    }
    Ok(())
}
