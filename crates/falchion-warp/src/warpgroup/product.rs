//! A product in flight on Hopper's tensor cores.

use core::fmt;

use falchion_arch::wgmma;

use super::atom::{atoms, multiply};
use super::{SharedOperand, WarpgroupMma};
use crate::{Accumulator, OperandTile};

/// A sum of products that a warpgroup is building. All its threads make each call.
///
/// The tensor cores write its registers in the background, so its values are out of reach until
/// [`finish`](Self::finish).
#[must_use = "the tensor cores may still be writing it"]
pub struct Product<M: WarpgroupMma>(pub(super) M::Registers);

impl<M: WarpgroupMma> Product<M> {
    /// A product whose accumulators are zero.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        let mut product = Self(Accumulator::<M>::zero().0);
        // Otherwise the zeros could be written between two products, which makes ptxas serialise them.
        product.settle();
        product
    }

    /// Starts adding the product of two tiles, over their whole K extent.
    ///
    /// The tiles count as being read until [`wait_for_earlier`](Self::wait_for_earlier) has followed a
    /// later `add`, or until [`finish`](Self::finish).
    #[inline(always)]
    #[track_caller]
    pub fn add<A, B>(&mut self, a: SharedOperand<A>, b: SharedOperand<B>)
    where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        let shape = M::INSTRUCTION;
        const { assert!(A::K == B::K, "the tiles of A and B must have the same K extent") };
        wgmma::fence();
        for step in 0..A::K / shape.k {
            for repeat in 0..M::REPEATS {
                let (a, b) =
                    (a.offset(repeat * shape.m, step * shape.k), b.offset(0, step * shape.k));
                let accumulators = &mut atoms::<M>(&mut self.0)[repeat as usize];
                // SAFETY: only `finish` gives the registers out, after it has waited.
                unsafe { multiply::<M, true>(accumulators, a, b) };
            }
        }
        wgmma::commit();
    }

    /// Waits for every [`add`](Self::add) but the last, which keeps the tensor cores busy meanwhile.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for_earlier(&mut self) {
        wgmma::wait::<1>();
    }

    /// Waits for all products, and returns the accumulators.
    #[inline(always)]
    #[track_caller]
    pub fn finish(mut self) -> Accumulator<M> {
        wgmma::wait::<0>();
        self.settle();
        Accumulator(self.0)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn settle(&mut self) {
        for registers in atoms::<M>(&mut self.0) {
            wgmma::settle(registers);
        }
    }
}

impl<M: WarpgroupMma> fmt::Debug for Product<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Product").finish_non_exhaustive()
    }
}
