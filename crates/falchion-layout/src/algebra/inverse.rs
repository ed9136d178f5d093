//! The two inverses, and the test of injectivity that they need.

use super::builder::Builder;
use super::{Layout, LayoutError, Leaf};
use crate::attempt::attempt;

/// The most digits that the search for a collision tries.
const SEARCH_STEPS: u32 = 65536;

impl Layout {
    /// The largest layout `R` with `self(R(x)) = x`. `self` must be injective.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// assert_eq!(layout!((4, 3) : (3, 1)).right_inverse(), Ok(layout!((3, 4) : (4, 1))));
    /// ```
    pub const fn right_inverse(&self) -> Result<Self, LayoutError> {
        attempt!(self.check_injective());
        let mut inverse = Builder::new();
        let mut covered = 1;
        while let Some(leaf) = self.inverse_of_leaf_with_stride(covered) {
            attempt!(inverse.push_coalesced(leaf));
            covered *= leaf.size;
        }
        inverse.finish_flat()
    }

    /// A layout `L` with `L(self(x)) = x`. `self` must be injective and have a complement.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let spread = layout!(4 : 2);
    /// assert_eq!(spread.left_inverse().unwrap().at(spread.at(3)), 3);
    /// ```
    pub const fn left_inverse(&self) -> Result<Self, LayoutError> {
        attempt!(self.check_injective());
        let parts = [attempt!(self.coalesce()), attempt!(self.complement(1))];
        attempt!(Self::tuple(&parts)).right_inverse()
    }

    /// The size of the leaf that has this stride, with the weight of its digit in an index.
    const fn inverse_of_leaf_with_stride(&self, stride: u64) -> Option<Leaf> {
        let (mut weight, mut i) = (1, 0);
        while i < self.count {
            let leaf = self.leaves[i];
            if leaf.size > 1 && leaf.stride == stride {
                return Some(Leaf { size: leaf.size, stride: weight });
            }
            weight *= leaf.size;
            i += 1;
        }
        None
    }

    /// Injectivity is a subset-sum problem, so it takes a search. Where each stride passes the
    /// reach of all the smaller ones, as in every layout with a complement, that is a step a leaf.
    const fn check_injective(&self) -> Result<(), LayoutError> {
        let sorted = self.leaves_by_stride();
        let mut steps = SEARCH_STEPS;
        let reach = self.cosize() as i128 - 1;
        rule_out_collision(sorted.split_at(self.count).0, reach, 0, &mut steps)
    }
}

/// Looks for differences of digits, not all 0, whose terms cancel.
///
/// `leaves` are sorted by stride and their terms reach at most `reach`. `difference` is the sum of
/// the terms chosen so far for larger strides, and is 0 only while all those digits are equal.
const fn rule_out_collision(
    leaves: &[Leaf],
    reach: i128,
    difference: i128,
    steps: &mut u32,
) -> Result<(), LayoutError> {
    let [smaller @ .., leaf] = leaves else { return Ok(()) };
    if leaf.size == 1 {
        return rule_out_collision(smaller, reach, difference, steps);
    }
    if leaf.stride == 0 {
        return Err(LayoutError::NotInjective);
    }
    let (largest_digit, stride) = (leaf.size as i128 - 1, leaf.stride as i128);
    let reach = reach - largest_digit * stride;

    // Only digits that leave a difference which the smaller leaves can cancel. By symmetry the
    // first digit that differs is positive.
    let lowest = if difference == 0 { 0 } else { -(reach + difference).div_euclid(stride) };
    let mut digit = if lowest < -largest_digit { -largest_digit } else { lowest };
    while digit <= largest_digit && difference + digit * stride <= reach {
        let next = difference + digit * stride;
        if next == 0 && digit != 0 {
            return Err(LayoutError::NotInjective);
        }
        if *steps == 0 {
            return Err(LayoutError::InjectivityUndecided);
        }
        *steps -= 1;
        attempt!(rule_out_collision(smaller, reach, next, steps));
        digit += 1;
    }
    Ok(())
}
