//! The MMA step that multiplies `f32` on the tensor cores, from two `f16` for each element.

use falchion_arch::wgmma::KMajor;
use falchion_arch::{global, thread, warpgroup};
use falchion_core::{MatrixCoord, f16, math};
use falchion_warp::{
    Accumulator, OperandTile, PromotedProduct, SharedOperand, WarpgroupAtom, WarpgroupMma,
};

use super::{KTile, StageMma, TileStart};
use crate::pipeline::Consumer;

/// Three products of `f16` for one of `f32`, on operands that `falchion_repack::SplitOperands` has scaled and split. Where that
/// has left them whole, the threads multiply them.
#[doc(alias("OpMultiplyAddFastF32", "3xTF32"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SplitF32 {
    /// A word that is 0 if the operands are split.
    are_whole: *const u32,
    /// The exponents of the rows of A, and of the columns of B.
    exponents: [Exponents; 2],
}

/// For each line of a split operand, the exponent of the power of two that it was divided by.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Exponents {
    /// The first batch's.
    pub start: *const i32,
    /// The lines of one batch.
    pub lines: u32,
    /// The lines from one batch to the next.
    pub batch_stride: u32,
}

/// A product of split operands, and its tile.
#[derive(Debug)]
pub struct SplitState<M: WarpgroupMma> {
    product: PromotedProduct<M>,
    is_split: bool,
    batch: u32,
    corner: MatrixCoord,
}

impl SplitF32 {
    /// # Safety
    /// Unless its K is 0, each launch that uses the result must be able to read the word, and the exponents of all its batches.
    pub const unsafe fn new(are_whole: *const u32, exponents: [Exponents; 2]) -> Self {
        Self { are_whole, exponents }
    }
}

impl Exponents {
    #[inline(always)]
    fn get(&self, batch: u32, line: u32) -> i32 {
        let first = self.start.wrapping_add(batch as usize * self.batch_stride as usize);
        // SAFETY: whoever made the step vouched for the lines of each batch.
        unsafe { global::load_or_zero(first.wrapping_add(line as usize), line < self.lines) }
    }
}

impl<M, A, B> StageMma<M, SharedOperand<A>, SharedOperand<B>> for SplitF32
where
    M: WarpgroupMma<Atom: WarpgroupAtom<ElementA = f16, ElementB = f16>>,
    A: OperandTile<Element = f16, Major = KMajor>,
    B: OperandTile<Element = f16, Major = KMajor>,
{
    type State = SplitState<M>;

    const EXTRA_REGISTERS: u32 = PromotedProduct::<M>::EXTRA_REGISTERS;

    #[inline(always)]
    fn start(&self) -> Self::State {
        SplitState {
            product: PromotedProduct::zero(),
            is_split: false,
            batch: 0,
            corner: MatrixCoord::new(0, 0),
        }
    }

    #[inline(always)]
    fn seek(&self, state: &mut Self::State, tile: TileStart) {
        // SAFETY: whoever made the step vouched for the word.
        state.is_split = unsafe { global::load(self.are_whole) } == 0;
        (state.batch, state.corner) = (tile.batch, tile.corner);
    }

    #[inline(always)]
    fn step(
        &self,
        state: &mut Self::State,
        KTile { a, b, stage, .. }: KTile<SharedOperand<A>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        if state.is_split {
            return state.product.add_split(
                a,
                b,
                #[inline(always)]
                || ring.release(stage),
            );
        }
        state.product.add_f32(a, b);
        let barrier = 1 + thread::opaque(thread::thread_idx_x()) / warpgroup::THREADS;
        thread::sync_some_threads(barrier, warpgroup::THREADS);
        ring.release(stage);
    }

    #[inline(always)]
    fn finish(
        &self,
        SplitState { product, is_split, batch, corner }: Self::State,
        _: &Consumer,
    ) -> Accumulator<M> {
        let (mut accumulator, [of_rows, of_columns]) = (product.finish(), &self.exponents);
        if !is_split {
            return accumulator;
        }
        let (first, per_atom) =
            (corner + Accumulator::<M>::thread_offset(), Accumulator::<M>::LEN / M::REPEATS);
        for repeat in 0..M::REPEATS {
            let top = first.row + repeat * M::INSTRUCTION.m;
            let rows = [of_rows.get(batch, top), of_rows.get(batch, top + 8)];
            for number in 0..M::INSTRUCTION.n / 4 {
                let (block, side) = (number / 2, number % 2);
                let column = of_columns.get(batch, first.column + 8 * block + side);
                for half in 0..2 {
                    let sum = &mut accumulator.sums_mut()
                        [(repeat * per_atom + 4 * block + 2 * half + side) as usize];
                    *sum = scaled(*sum, rows[half as usize] + column);
                }
            }
        }
        accumulator
    }
}

/// `value` times two to an `exponent` that may lie beyond the range of `f32`.
#[inline(always)]
fn scaled(value: f32, exponent: i32) -> f32 {
    let power = |exponent: i32| f32::from_bits(((exponent + 127) as u32) << 23);
    math::mul(math::mul(value, power(exponent >> 1)), power(exponent - (exponent >> 1)))
}
