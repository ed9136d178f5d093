//! Products whose A is in registers, where an earlier product may have left it.

use falchion_arch::wgmma;
use falchion_core::Float;

use super::atom::atoms;
use super::{Product, RegisterTile, SharedOperand, WarpgroupMma};
use crate::{Accumulator, OperandTile};

/// Two products in flight, of which the first can be finished and used while the second still runs.
#[derive(Debug)]
#[must_use = "the tensor cores may still be writing them"]
pub struct Overlapped<First: WarpgroupMma, Second: WarpgroupMma>(Product<First>, Product<Second>);

impl<M: WarpgroupMma<ElementA: Float>> Product<M> {
    /// Starts `a · b`. The tile of B counts as being read until the product is finished.
    #[inline(always)]
    #[track_caller]
    pub fn of<B, const K: usize>(a: &RegisterTile<M::ElementA, K>, b: SharedOperand<B>) -> Self
    where
        B: OperandTile<Element = M::ElementB>,
    {
        Self::start(Accumulator::zero(), false, a, b)
    }

    /// Starts `accumulators + a · b`, and is otherwise [`of`](Self::of).
    #[inline(always)]
    #[track_caller]
    pub fn onto<B, const K: usize>(
        accumulators: Accumulator<M>,
        a: &RegisterTile<M::ElementA, K>,
        b: SharedOperand<B>,
    ) -> Self
    where
        B: OperandTile<Element = M::ElementB>,
    {
        Self::start(accumulators, true, a, b)
    }

    #[inline(always)]
    #[track_caller]
    fn start<B, const K: usize>(
        accumulators: Accumulator<M>,
        accumulates: bool,
        a: &RegisterTile<M::ElementA, K>,
        b: SharedOperand<B>,
    ) -> Self
    where
        B: OperandTile<Element = M::ElementB>,
    {
        const {
            assert!(!M::HAS_SIBLINGS, "a tile in registers has a fixed type");
            assert!(M::REPEATS == 1, "a tile in registers has the rows of one atom");
            assert!(B::K as usize == K, "the tiles of A and B must have the same K extent");
            assert!(B::MN >= M::EXTENT.column, "the tile of B must have the product's columns");
        };
        let mut product = Self(accumulators.0);
        // The threads' last writes to the accumulators must come before the fence.
        product.settle();
        wgmma::fence();
        let accumulators = &mut atoms::<M>(&mut product.0)[0];
        for (step, &a) in (0..).zip(a.fragments()) {
            let b = b.offset(0, step * M::INSTRUCTION.k).0;
            // SAFETY: the registers are given out only after a wait that covers this group.
            unsafe {
                if accumulates || step > 0 {
                    wgmma::multiply_add_fragment(accumulators, a, b);
                } else {
                    wgmma::multiply_fragment(accumulators, a, b);
                }
            }
        }
        wgmma::commit();
        product
    }
}

impl<M: WarpgroupMma> Product<M> {
    /// Starts `accumulators + a · b` behind this product.
    #[inline(always)]
    #[track_caller]
    pub fn then_onto<Next, B, const K: usize>(
        self,
        accumulators: Accumulator<Next>,
        a: &RegisterTile<Next::ElementA, K>,
        b: SharedOperand<B>,
    ) -> Overlapped<M, Next>
    where
        Next: WarpgroupMma<ElementA: Float>,
        B: OperandTile<Element = Next::ElementB>,
    {
        Overlapped(self, Product::onto(accumulators, a, b))
    }
}

impl<First: WarpgroupMma, Second: WarpgroupMma> Overlapped<First, Second> {
    /// Waits for the first product alone.
    #[inline(always)]
    #[track_caller]
    pub fn finish_first(self) -> (Accumulator<First>, Product<Second>) {
        let Self(mut first, second) = self;
        // The second product is a later commit group, so the first need not wait for the newest.
        wgmma::wait::<1>();
        first.settle();
        (Accumulator(first.0), second)
    }
}
