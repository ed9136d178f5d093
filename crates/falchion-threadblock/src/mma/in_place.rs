//! The MMA step whose accumulators stay in the tensor cores for all of K.

use falchion_warp::{Accumulator, OperandTile, Product, SharedOperand, WarpgroupMma};

use super::{KTile, StageMma};
use crate::pipeline::{Consumer, FullStage};

/// Issues each k-tile's `wgmma` while the previous k-tile's still run.
#[derive(Clone, Copy, Debug, Default)]
pub struct InPlace;

impl<M, A, B> StageMma<M, SharedOperand<A>, SharedOperand<B>> for InPlace
where
    M: WarpgroupMma,
    A: OperandTile<Element = M::ElementA>,
    B: OperandTile<Element = M::ElementB>,
{
    /// The product so far, and the stage that the tensor cores may still be reading.
    type State = (Product<M>, Option<FullStage>);

    const EXTRA_REGISTERS: u32 = 0;

    #[inline(always)]
    fn start(&self) -> Self::State {
        (Product::zero(), None)
    }

    #[inline(always)]
    fn step(
        &self,
        (product, being_read): &mut Self::State,
        KTile { a, b, stage, .. }: KTile<SharedOperand<A>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        product.add(a, b);
        product.wait_for_earlier();
        if let Some(earlier) = being_read.replace(stage) {
            ring.release(earlier);
        }
    }

    #[inline(always)]
    fn finish(&self, (product, being_read): Self::State, ring: &Consumer) -> Accumulator<M> {
        let accumulator = product.finish();
        if let Some(last) = being_read {
            ring.release(last);
        }
        accumulator
    }
}
