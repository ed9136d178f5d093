//! A product in flight on Hopper's tensor cores.

use falchion_arch::wgmma;

use crate::accumulator::{Accumulator, TiledMma};
use crate::atom::MmaAtom;
use crate::operand::{OperandTile, SharedOperand};

/// A sum of products that a warpgroup is building. All its threads make each call.
///
/// The tensor cores write its registers in the background, so its values are out of reach until
/// [`finish`](Self::finish).
#[must_use = "the tensor cores may still be writing it"]
pub struct Product<M: TiledMma>(M::Stack);

impl<M: TiledMma> Product<M> {
    /// An empty sum.
    #[inline(always)]
    #[track_caller]
    pub fn zero() -> Self {
        let mut product = Self(M::ZERO);
        // Otherwise the zeros could be written between two products, which makes ptxas serialise them.
        product.settle();
        product
    }

    /// Starts adding the product of two tiles, over their whole K extent.
    ///
    /// They count as being read until [`wait_for_earlier`](Self::wait_for_earlier) has followed a
    /// later call of this, or until the end.
    #[inline(always)]
    #[track_caller]
    pub fn add<A, B>(&mut self, a: SharedOperand<A>, b: SharedOperand<B>)
    where
        A: OperandTile<Element = <M::Atom as MmaAtom>::Input>,
        B: OperandTile<Element = A::Element>,
    {
        let shape = M::Atom::SHAPE;
        const { assert!(A::K == B::K, "the tiles of A and B must have the same K extent") };
        wgmma::fence();
        for step in 0..A::K / shape.k {
            for repeat in 0..M::REPEATS {
                let (a, b) =
                    (a.offset(repeat * shape.m, step * shape.k), b.offset(0, step * shape.k));
                // SAFETY: only `finish` gives the registers out, after it has waited.
                unsafe { wgmma::multiply_add(&mut self.0.as_mut()[repeat as usize], a.0, b.0) };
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

    /// Waits for the whole sum.
    #[inline(always)]
    #[track_caller]
    pub fn finish(mut self) -> Accumulator<M> {
        wgmma::wait::<0>();
        self.settle();
        Accumulator(self.0)
    }

    #[inline(always)]
    #[track_caller]
    fn settle(&mut self) {
        for registers in self.0.as_mut() {
            wgmma::settle(registers);
        }
    }
}
