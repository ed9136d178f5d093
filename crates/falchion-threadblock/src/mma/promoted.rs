//! The MMA step that keeps a long product of 8-bit floats as accurate as `f32`.

use falchion_warp::{Accumulator, OperandTile, PromotedProduct, SharedOperand, WarpgroupMma};

use super::{KTile, StageMma};
use crate::pipeline::Consumer;

/// Waits for each k-tile's `wgmma`, and adds their result to the accumulators, as a [`PromotedProduct`] does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Promoted;

impl<M, A, B> StageMma<M, SharedOperand<A>, SharedOperand<B>> for Promoted
where
    M: WarpgroupMma,
    A: OperandTile<Element = M::ElementA>,
    B: OperandTile<Element = M::ElementB>,
{
    type State = PromotedProduct<M>;

    const EXTRA_REGISTERS: u32 = PromotedProduct::<M>::EXTRA_REGISTERS;

    #[inline(always)]
    fn start(&self) -> Self::State {
        PromotedProduct::zero()
    }

    #[inline(always)]
    fn step(
        &self,
        product: &mut Self::State,
        KTile { a, b, stage, .. }: KTile<SharedOperand<A>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        product.add(
            a,
            b,
            #[inline(always)]
            || ring.release(stage),
        );
    }

    #[inline(always)]
    fn finish(&self, product: Self::State, _: &Consumer) -> Accumulator<M> {
        product.finish()
    }
}
