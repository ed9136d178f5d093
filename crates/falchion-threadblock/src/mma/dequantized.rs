//! The MMA steps for quantised weights.

use falchion_arch::wgmma;
use falchion_packed::{Dequantizer, Encoding, GlobalWeight, Packing};
use falchion_warp::{
    Accumulator, GroupedProduct, OperandTile, Product, SharedOperand, WarpgroupMma,
};

use super::{InFlight, KTile, StageMma, TileStart};
use crate::load::PackedStage;
use crate::pipeline::{Consumer, FullStage};

/// The most rows that a thread has in a consumer's atoms.
const MOST_ROWS: usize = 4;

/// Decodes half a block of a [`Packed`](crate::load::Packed) weight into registers while the tensor cores multiply
/// the half before. Each row's factor is applied last, in `f32`.
#[doc(alias("mixed input", "Marlin", "Machete"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dequantized(pub GlobalWeight);

/// As [`Dequantized`], for an atom of 16 columns. Where it can, it multiplies the exact codes and scales each group's
/// sums in `f32`, which for so few takes less time.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rescaled(pub GlobalWeight);

/// The factors of a thread's rows of a weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowFactors([f32; MOST_ROWS]);

impl<M, A, P, B> StageMma<M, PackedStage<A, P>, SharedOperand<B>> for Dequantized
where
    M: WarpgroupMma<ElementA: wgmma::Input<Sum = f32>>,
    A: OperandTile,
    P: Packing,
    B: OperandTile<Element = M::ElementB>,
{
    /// The product, and the factors of the thread's rows.
    type State = (InFlight<M>, RowFactors);

    /// Two halves of fragments, a block of codes, and the scales and factors.
    const EXTRA_REGISTERS: u32 = {
        assert!(!P::ROOM.is_sparse, "`Dequantized` takes quantised weights");
        2 * 16 + 16 + 12
    };

    #[inline(always)]
    fn start(&self) -> Self::State {
        (InFlight::new(), RowFactors::default())
    }

    #[inline(always)]
    fn seek(&self, (_, factors): &mut Self::State, tile: TileStart) {
        *factors = RowFactors::load::<M>(&self.0, tile);
    }

    #[inline(always)]
    fn step(
        &self,
        (state, _): &mut Self::State,
        KTile { a, b, stage, .. }: KTile<PackedStage<A, P>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        let mut stage = Some(stage);
        for repeat in 0..M::REPEATS {
            let (start, row) = a.row(&self.0, repeat);
            let mut block = Dequantizer::new(start, row);
            for half in 0..2 {
                let fragments = block.half(half, Product::<M>::is_bf16());
                state.product.add_fragments(
                    repeat,
                    &fragments,
                    b.offset(0, half * Encoding::BLOCK / 2),
                );
                state.product.wait_for_earlier();
                if let Some(stage) = stage.take() {
                    state.move_on(stage, ring);
                }
            }
        }
    }

    #[inline(always)]
    fn finish(&self, (state, factors): Self::State, ring: &Consumer) -> Accumulator<M> {
        factors.times(state.finish(ring))
    }
}

impl<M, A, P, B> StageMma<M, PackedStage<A, P>, SharedOperand<B>> for Rescaled
where
    M: WarpgroupMma<ElementA: wgmma::Input<Sum = f32>>,
    A: OperandTile,
    P: Packing,
    B: OperandTile<Element = M::ElementB>,
{
    /// The product, the stage that it may still be reading, and the factors of the thread's rows.
    type State = (GroupedProduct<M>, Option<FullStage>, RowFactors);

    const EXTRA_REGISTERS: u32 = GroupedProduct::<M>::EXTRA_REGISTERS
        + <Dequantized as StageMma<M, PackedStage<A, P>, SharedOperand<B>>>::EXTRA_REGISTERS;

    #[inline(always)]
    fn start(&self) -> Self::State {
        (GroupedProduct::zero(), None, RowFactors::default())
    }

    #[inline(always)]
    fn seek(&self, (.., factors): &mut Self::State, tile: TileStart) {
        *factors = RowFactors::load::<M>(&self.0, tile);
    }

    #[inline(always)]
    fn step(
        &self,
        (product, being_read, _): &mut Self::State,
        KTile { a, b, stage, .. }: KTile<PackedStage<A, P>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        let ((start, row), encoding) = (a.row(&self.0, 0), Encoding::loaded());
        let (mut block, mut earlier) = (Dequantizer::new(start, row), being_read.replace(stage));
        for half in 0..2 {
            let k = half * Encoding::BLOCK / 2;
            let starts_group = encoding.can_defer_scales() & (k & (encoding.group - 1) == 0);
            product.add(
                &block.unscaled_half(half, Product::<M>::is_bf16()),
                b.offset(0, k),
                (Self::steps::<M>(), starts_group),
                #[inline(always)]
                || earlier.take().into_iter().for_each(|stage| ring.release(stage)),
            );
        }
    }

    #[inline(always)]
    fn finish(
        &self,
        (product, being_read, factors): Self::State,
        ring: &Consumer,
    ) -> Accumulator<M> {
        let accumulator = product.finish(Self::steps::<M>());
        if let Some(last) = being_read {
            ring.release(last);
        }
        factors.times(accumulator)
    }
}

impl Rescaled {
    /// The instructions that share a scale.
    #[inline(always)]
    fn steps<M: WarpgroupMma>() -> u32 {
        let encoding = Encoding::loaded();
        (if encoding.can_defer_scales() { encoding.group } else { Encoding::BLOCK })
            / M::INSTRUCTION.k
    }
}

impl RowFactors {
    #[inline(always)]
    fn load<M: WarpgroupMma>(
        weight: &GlobalWeight,
        TileStart { batch, corner, .. }: TileStart,
    ) -> Self {
        let (first, mut factors) =
            (corner.row + Accumulator::<M>::thread_offset().row, Self::default());
        for (row, factor) in (0..2 * M::REPEATS).zip(&mut factors.0) {
            *factor = weight.factor(batch, first + row / 2 * M::INSTRUCTION.m + row % 2 * 8);
        }
        factors
    }

    #[inline(always)]
    fn times<M: WarpgroupMma<ElementA: wgmma::Input<Sum = f32>>>(
        self,
        mut accumulator: Accumulator<M>,
    ) -> Accumulator<M> {
        for (row, &factor) in self.0[..2 * M::REPEATS as usize].iter().enumerate() {
            accumulator.update_row(row, |sum| sum * factor);
        }
        accumulator
    }
}
