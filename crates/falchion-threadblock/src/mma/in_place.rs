//! The MMA step whose accumulators stay in the tensor cores for all of K.

use falchion_warp::{Accumulator, OperandTile, Product, SharedOperand, WarpgroupMma};

use super::{KTile, StageMma};
use crate::pipeline::{Consumer, FullStage};

/// Issues each k-tile's `wgmma` while the previous k-tile's still run.
#[derive(Clone, Copy, Debug, Default)]
pub struct InPlace;

/// [`InPlace`] for 8-bit floats, whose long sums lose their small terms. A problem must ask for that.
#[doc(alias("FastAccum", "use_fast_accum"))]
#[derive(Clone, Copy, Debug, Default)]
pub struct Unpromoted;

/// A product in the tensor cores, and the stage that they may still be reading.
#[derive(Debug)]
pub struct InFlight<M: WarpgroupMma> {
    pub(super) product: Product<M>,
    being_read: Option<FullStage>,
}

impl<M: WarpgroupMma> InFlight<M> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { product: Product::zero(), being_read: None }
    }

    /// Releases the earlier stage, whose products have been waited for, and holds `stage` in its place.
    #[inline(always)]
    pub(super) fn move_on(&mut self, stage: FullStage, ring: &Consumer) {
        if let Some(earlier) = self.being_read.replace(stage) {
            ring.release(earlier);
        }
    }

    #[inline(always)]
    pub(super) fn finish(self, ring: &Consumer) -> Accumulator<M> {
        let accumulator = self.product.finish();
        if let Some(last) = self.being_read {
            ring.release(last);
        }
        accumulator
    }
}

macro_rules! in_place {
    ($($step:ident),*) => {$(
        impl<M, A, B> StageMma<M, SharedOperand<A>, SharedOperand<B>> for $step
        where
            M: WarpgroupMma,
            A: OperandTile<Element = M::ElementA>,
            B: OperandTile<Element = M::ElementB>,
        {
            type State = InFlight<M>;

            const EXTRA_REGISTERS: u32 = 0;

            #[inline(always)]
            fn start(&self) -> InFlight<M> {
                InFlight::new()
            }

            #[inline(always)]
            fn step(
                &self,
                state: &mut InFlight<M>,
                KTile { a, b, stage, .. }: KTile<SharedOperand<A>, SharedOperand<B>>,
                ring: &Consumer,
            ) {
                state.product.add(a, b);
                state.product.wait_for_earlier();
                state.move_on(stage, ring);
            }

            #[inline(always)]
            fn finish(&self, state: InFlight<M>, ring: &Consumer) -> Accumulator<M> {
                state.finish(ring)
            }
        }
    )*};
}

in_place!(InPlace, Unpromoted);
