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
    /// A leaf of `inner` is split where its steps first carry across a cut, and must split into equal
    /// runs, as it does if its stride divides the cut and the cut divides its size times stride.
    /// Adding the terms of all the runs must carry across no cut.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let matrix = layout!((4, 6) : (6, 1));
    /// assert_eq!(matrix.composition(&layout!(6 : 2)), Ok(layout!((2, 3) : (12, 1))));
    /// assert_eq!(matrix.composition(&layout!(2 : 3)), Ok(layout!(2 : 18)));
    /// assert!(matrix.composition(&layout!(4 : 3)).is_err());
    /// ```
    pub const fn composition(&self, inner: &Self) -> Result<Self, LayoutError> {
        let outer = attempt!(self.coalesced_to_cover(inner.cosize()));
        let (mut result, mut all_runs) = (Builder::new(), Builder::new());
        let mut i = 0;
        while i < inner.count {
            let runs = attempt!(split_at_cuts(outer.leaves(), inner.leaves[i]));
            attempt!(all_runs.append(&runs));
            attempt!(result.open(inner.brackets[i].before));
            attempt!(result.append(&attempt!(outer.of_strides(runs))));
            result.close(inner.brackets[i].after);
            i += 1;
        }
        match first_carry(outer.leaves(), all_runs.written().leaves()) {
            Some(cut) => Err(LayoutError::Carry { cut }),
            None => result.finish(),
        }
    }

    /// `runs` with each stride replaced by the value of `self` there.
    const fn of_strides(&self, mut runs: Self) -> Result<Self, LayoutError> {
        let last = self.leaves[self.count - 1];
        let last_weight = self.size() / last.size;
        let mut i = 0;
        while i < runs.count {
            // `at` would wrap in the last leaf, which takes whatever is left.
            let index = runs.leaves[i].stride;
            let last_term = (index / last_weight) as u128 * last.stride as u128;
            runs.leaves[i].stride =
                attempt!(narrow(self.at(index % last_weight) as u128 + last_term));
            i += 1;
        }
        Ok(runs)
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

/// The same function as `leaf`, in leaves whose own steps carry across no cut of `outer`.
const fn split_at_cuts(outer: &[Leaf], leaf: Leaf) -> Result<Layout, LayoutError> {
    let Leaf { size, stride } = leaf;
    let mut runs = Builder::new();
    let (mut step, mut remaining) = (stride, size);
    while let Some((length, cut)) = shortest_run(outer, Leaf { size: remaining, stride: step }) {
        if !remaining.is_multiple_of(length) {
            return Err(if cut.is_multiple_of(step) {
                LayoutError::ShapeDivisibility { size, stride, cut }
            } else {
                LayoutError::StrideDivisibility { stride, cut }
            });
        }
        attempt!(runs.push(Leaf { size: length, stride: step }));
        (step, remaining) = (step * length, remaining / length);
    }
    if remaining > 1 {
        attempt!(runs.push(Leaf { size: remaining, stride: step }));
    }
    match first_carry(outer, runs.written().leaves()) {
        Some(cut) => Err(LayoutError::StrideDivisibility { stride, cut }),
        None => runs.finish_flat(),
    }
}

/// How many values `leaf` takes before a step carries across a cut of `outer`, and that cut.
const fn shortest_run(outer: &[Leaf], leaf: Leaf) -> Option<(u64, u64)> {
    let (mut shortest, mut limit) = (None, leaf.size);
    let (mut cut, mut i) = (1, 0);
    while i + 1 < outer.len() {
        cut *= outer[i].size;
        let remainder = leaf.stride % cut;
        if remainder > 0 && cut.div_ceil(remainder) < limit {
            limit = cut.div_ceil(remainder);
            shortest = Some((limit, cut));
        }
        i += 1;
    }
    shortest
}

/// The first cut of `outer` that a sum of the terms of `runs` carries across.
const fn first_carry(outer: &[Leaf], runs: &[Leaf]) -> Option<u64> {
    let (mut cut, mut i) = (1, 0);
    while i + 1 < outer.len() {
        cut *= outer[i].size;
        let (mut remainders, mut j) = (0, 0);
        while j < runs.len() {
            remainders += Leaf { size: runs[j].size, stride: runs[j].stride % cut }.reach();
            j += 1;
        }
        if remainders >= cut as u128 {
            return Some(cut);
        }
        i += 1;
    }
    None
}
