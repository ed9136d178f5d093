//! The epilogue that needs no shared memory, and its replaceable parts.

mod element;
mod fragments;
mod tiles;
mod walk;

use core::marker::PhantomData;

pub use element::Interleaved;
use falchion_core::{Array, MatrixCoord};
pub use fragments::{AccumulatorFragmentIterator, TensorOpFragmentIterator};
pub use tiles::{InterleavedTileIterator, OutputTileIterator};

use crate::{OutputOp, Share};

/// One thread's epilogue for its accumulator, straight from registers: no shared memory, no barrier.
///
/// Each step takes some accumulators from `Fragments`, gives them to `Op`, and writes the result through
/// `Tiles`. C is read only if `Op` asks for it, and before the same step is written, so C and D may
/// be one matrix. Nothing is added across warps, so K cannot be partitioned.
///
/// ```
/// use falchion_core::MatrixCoord;
/// use falchion_epilogue::{InterleavedEpilogue, InterleavedTileIterator};
/// use falchion_epilogue::{LinearCombination, TensorOpFragmentIterator};
/// use falchion_warp::{Accumulator, TensorOp};
///
/// type Mma = TensorOp<falchion_arch::mma::S8M8N8K16, 8, 8>;
///
/// /// D = A·B / 4 + D, in the warp's part at `corner`.
/// unsafe fn add(product: &Accumulator<Mma>, d: *mut u8, extent: MatrixCoord, corner: MatrixCoord) {
///     let d = unsafe { InterleavedTileIterator::<Mma, i8>::new(d, extent, corner) };
///     let fragments = TensorOpFragmentIterator::<Mma, i8>::new(product);
///     InterleavedEpilogue::new(LinearCombination::new(0.25, 1.0), d.clone(), d).store(fragments);
/// }
/// ```
#[derive(Debug)]
pub struct InterleavedEpilogue<Op, Tiles, Fragments> {
    output: Op,
    c: Tiles,
    d: Tiles,
    fragments: PhantomData<Fragments>,
}

impl<Op, Tiles, Fragments> InterleavedEpilogue<Op, Tiles, Fragments>
where
    Op: OutputOp,
    Tiles: OutputTileIterator<Element = Op::Output>,
    Fragments: AccumulatorFragmentIterator<Sum = Op::Sum, Len = Tiles::Len>,
{
    /// The epilogue that writes `output` of the accumulators, and of `c`, to `d`.
    #[inline(always)]
    pub fn new(output: Op, c: Tiles, d: Tiles) -> Self {
        Self { output, c, d, fragments: PhantomData }
    }

    /// Takes every step of `fragments`.
    #[inline(always)]
    pub fn store(mut self, mut fragments: Fragments) {
        const { assert!(!Op::IS_PAIRED, "the interleaved epilogue cannot pair columns") };
        for _ in 0..Fragments::STEPS {
            let share = Step { c: &self.c, d: &self.d };
            self.d.store(self.output.apply(fragments.load(), &share));
            fragments.advance();
            self.c.advance();
            self.d.advance();
        }
    }
}

/// A thread's share of the current step.
struct Step<'a, Tiles> {
    c: &'a Tiles,
    d: &'a Tiles,
}

impl<Tiles: OutputTileIterator> Share<Tiles::Element> for Step<'_, Tiles> {
    type Len = Tiles::Len;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.d.position(index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.d.extent()
    }

    #[inline(always)]
    fn source(&self) -> Array<Tiles::Element, Tiles::Len> {
        self.c.load()
    }
}
