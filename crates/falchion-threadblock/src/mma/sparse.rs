//! The MMA steps for 2:4 sparse weights.

use core::marker::PhantomData;

use falchion_arch::wgmma::KMajor;
use falchion_core::Element;
use falchion_packed::{GlobalWeight, TwoOfFour, sparse_fragments};
use falchion_warp::{Accumulator, OperandTile, PromotedProduct, SharedOperand, WarpgroupMma};

use super::{InFlight, InPlace, KTile, Promoted, StageMma, Unpromoted};
use crate::load::PackedStage;
use crate::pipeline::Consumer;

/// The values and the metadata of a block's four fragments.
const FRAGMENT_REGISTERS: u32 = 4 * 5;

/// Loads a [`Packed`](crate::load::Packed) sparse weight into registers, and adds its products up as `Sums` does:
/// [`InPlace`], [`Unpromoted`] or [`Promoted`].
#[doc(alias("2:4", "structured sparsity"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sparse<Sums>(GlobalWeight, PhantomData<Sums>);

type Stage<M, A> = PackedStage<A, TwoOfFour<<M as falchion_warp::TiledMma>::ElementA>>;

impl<Sums> Sparse<Sums> {
    /// The step for `weight`.
    pub const fn new(weight: GlobalWeight) -> Self {
        Self(weight, PhantomData)
    }

    #[inline(always)]
    fn fragments<M: WarpgroupMma>(
        &self,
        a: Stage<M, impl OperandTile>,
        repeat: u32,
        half: u32,
    ) -> [([u32; 4], u32); 2] {
        let (start, row) = a.row(&self.0, repeat);
        sparse_fragments(start, row, M::ElementA::BITS, half)
    }
}

macro_rules! in_place {
    ($($sums:ident),*) => {$(
        impl<M, A, B> StageMma<M, Stage<M, A>, SharedOperand<B>> for Sparse<$sums>
        where
            M: WarpgroupMma,
            A: OperandTile,
            B: OperandTile<Element = M::ElementA, Major = KMajor>,
        {
            type State = InFlight<M>;

            const EXTRA_REGISTERS: u32 = FRAGMENT_REGISTERS;

            #[inline(always)]
            fn start(&self) -> InFlight<M> {
                InFlight::new()
            }

            #[inline(always)]
            fn step(
                &self,
                state: &mut InFlight<M>,
                KTile { a, b, stage, .. }: KTile<Stage<M, A>, SharedOperand<B>>,
                ring: &Consumer,
            ) {
                let mut stage = Some(stage);
                for group in 0..2 * M::REPEATS {
                    let (half, repeat) = (group / M::REPEATS, group % M::REPEATS);
                    let fragments = self.fragments::<M>(a, repeat, half);
                    state.product.add_sparse(repeat, fragments, b.offset(0, half * B::K / 2));
                    state.product.wait_for_earlier();
                    if let Some(stage) = stage.take() {
                        state.move_on(stage, ring);
                    }
                }
            }

            #[inline(always)]
            fn finish(&self, state: InFlight<M>, ring: &Consumer) -> Accumulator<M> {
                state.finish(ring)
            }
        }
    )*};
}

in_place!(InPlace, Unpromoted);

impl<M, A, B> StageMma<M, Stage<M, A>, SharedOperand<B>> for Sparse<Promoted>
where
    M: WarpgroupMma,
    A: OperandTile,
    B: OperandTile<Element = M::ElementA, Major = KMajor>,
{
    type State = PromotedProduct<M>;

    /// The fragments live only while their piece runs, and fit among the registers that every tile leaves.
    const EXTRA_REGISTERS: u32 = PromotedProduct::<M>::EXTRA_REGISTERS;

    #[inline(always)]
    fn start(&self) -> Self::State {
        PromotedProduct::zero()
    }

    #[inline(always)]
    fn step(
        &self,
        product: &mut Self::State,
        KTile { a, b, stage, .. }: KTile<Stage<M, A>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        let mut stage = Some(stage);
        for repeat in 0..M::REPEATS {
            let last = stage.take_if(|_| repeat + 1 == M::REPEATS);
            product.add_sparse(
                repeat,
                #[inline(always)]
                |half| self.fragments::<M>(a, repeat, half),
                b,
                #[inline(always)]
                || {
                    if let Some(stage) = last {
                        ring.release(stage);
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn finish(&self, product: Self::State, _: &Consumer) -> Accumulator<M> {
        product.finish()
    }
}
