//! Conjugating complex fragments, where the multiply-adds that follow absorb the signs.

use core::hint::select_unpredictable;
use core::slice;

use bytemuck::{Pod, cast_slice_mut};
use falchion_core::{Element, ElementType, c32, c64};

falchion_arch::constants! {
    /// Whether a warp's product of complex numbers conjugates A, and whether B.
    #[doc(alias = "ComplexTransform")]
    pub const CONJUGATED: [bool; 2] = [[false, false], [false, true], [true, false], [true, true]];
}

/// The `fragments` of A, if `operand` is 0, or of B, as the running kernel's threads multiply them.
#[inline(always)]
pub(super) fn transformed<T: Element, Fragments: Pod>(
    mut fragments: Fragments,
    operand: usize,
) -> Fragments {
    let all = slice::from_mut(&mut fragments);
    if const { matches!(T::TYPE, ElementType::C32) } {
        let is_conjugated = CONJUGATED.get()[operand];
        for number in cast_slice_mut::<_, c32>(all) {
            number.im = select_unpredictable(is_conjugated, -number.im, number.im);
        }
    } else if const { matches!(T::TYPE, ElementType::C64) } {
        for number in cast_slice_mut::<_, c64>(all) {
            number.im = negated(number.im, CONJUGATED.get()[operand]);
        }
    }
    fragments
}

/// Flipping the sign bit in an integer unit leaves the `f64` unit to the products.
#[inline(always)]
pub(super) fn negated(value: f64, is_negated: bool) -> f64 {
    f64::from_bits(value.to_bits() ^ u64::from(is_negated) << 63)
}
