//! Products whose A is a packed weight, which the threads have brought into registers.

use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_arch::wgmma::{self, Fragment, Input, KMajor, SparseFragment};
use falchion_core::{Element, ElementType};

use super::atom::atoms;
use super::{Product, SharedOperand, WarpgroupAtom, WarpgroupMma};
use crate::OperandTile;

/// Each call is one group of instructions on the atom number `repeat`. Its words stay in use until
/// [`wait_for_earlier`](Self::wait_for_earlier) has followed a later call, so two calls take turns in a loop.
impl<M: WarpgroupMma> Product<M> {
    /// Whether the running kernel multiplies `bf16`.
    #[inline(always)]
    pub fn is_bf16() -> bool {
        M::ElementA::TYPE == ElementType::Bf16 || M::HAS_SIBLINGS && SIBLING_INPUTS.get()[0]
    }

    /// Starts adding the product of four [`Fragment`]s and of the 64 elements of K from `b` on.
    #[inline(always)]
    #[track_caller]
    pub fn add_fragments<B>(&mut self, repeat: u32, words: &[[u32; 4]; 4], b: SharedOperand<B>)
    where
        B: OperandTile<Element = M::ElementB>,
    {
        let fragments = pinned(words);
        wgmma::fence();
        let accumulators = &mut atoms::<M>(&mut self.0)[repeat as usize];
        for (step, &a) in (0..).zip(&fragments) {
            // SAFETY: only `finish` gives the registers out, after it has waited.
            unsafe {
                multiply_fragment::<M, true>(accumulators, a, b.offset(0, step * M::INSTRUCTION.k))
            };
        }
        wgmma::commit();
    }

    /// Starts adding the product of two [`SparseFragment`]s and of the 128 bytes of K from `b` on.
    #[inline(always)]
    #[track_caller]
    pub fn add_sparse<B>(&mut self, repeat: u32, words: [([u32; 4], u32); 2], b: SharedOperand<B>)
    where
        B: OperandTile<Element = M::ElementA, Major = KMajor>,
    {
        // SAFETY: only `finish` gives the registers out, after it has waited.
        unsafe {
            multiply_sparse::<M, true>(&mut atoms::<M>(&mut self.0)[repeat as usize], words, b)
        };
    }
}

/// The fragments of these `words`, which are then computed before a later fence.
#[inline(always)]
pub(super) fn pinned<T: Input>(words: &[[u32; 4]; 4]) -> [Fragment<T>; 4] {
    [
        Fragment::new(words[0]),
        Fragment::new(words[1]),
        Fragment::new(words[2]),
        Fragment::new(words[3]),
    ]
}

/// Starts the instruction of `M` with A in registers, which adds to `accumulators` only if it `ADDS`.
///
/// # Safety
/// As for [`wgmma::multiply_add_fragment`].
#[inline(always)]
#[track_caller]
pub(super) unsafe fn multiply_fragment<M: WarpgroupMma, const ADDS: bool>(
    accumulators: &mut <M::Atom as WarpgroupAtom>::Registers,
    a: Fragment<M::ElementA>,
    b: SharedOperand<impl OperandTile<Element = M::ElementB>>,
) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        if const { M::HAS_SIBLINGS } {
            wgmma::multiply_fragment_or_sibling::<ADDS, _, _, _>(accumulators, a, b.0);
        } else if ADDS {
            wgmma::multiply_add_fragment(accumulators, a, b.0);
        } else {
            wgmma::multiply_fragment(accumulators, a, b.0);
        }
    }
}

/// Starts and commits two sparse instructions. The first adds to `accumulators` only if it `ADDS`.
///
/// # Safety
/// As for [`wgmma::multiply_sparse`].
#[inline(always)]
#[track_caller]
pub(super) unsafe fn multiply_sparse<M: WarpgroupMma, const ADDS: bool>(
    accumulators: &mut <M::Atom as WarpgroupAtom>::Registers,
    [first, second]: [([u32; 4], u32); 2],
    b: SharedOperand<impl OperandTile<Element = M::ElementA, Major = KMajor>>,
) {
    const { assert!(M::HAS_SIBLINGS, "a sparse product's atom is an `OrSibling`") };
    let (first, second) =
        (SparseFragment::new(first.0, first.1), SparseFragment::new(second.0, second.1));
    wgmma::fence();
    // SAFETY: the caller's promise is the same.
    unsafe {
        wgmma::multiply_sparse::<ADDS, _, _>(accumulators, first, b.0);
        wgmma::multiply_sparse::<true, _, _>(
            accumulators,
            second,
            b.offset(0, 2 * M::INSTRUCTION.k).0,
        );
    }
    wgmma::commit();
}
