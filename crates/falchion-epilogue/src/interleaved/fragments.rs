//! Reading a thread's accumulators, a step at a time.

use falchion_core::{Array, Element, Length};
use falchion_warp::{Accumulator, WarpMma};

use super::Interleaved;
use super::walk::{STEP_ROWS, Walk};

/// A thread's accumulators, in the steps of an [`OutputTileIterator`](crate::OutputTileIterator).
///
/// Mark the methods `#[inline(always)]`, or the accumulator moves to memory.
pub trait AccumulatorFragmentIterator {
    /// The elements of the accumulator.
    type Sum: Element;
    /// The accumulators in a step.
    type Len: Length;

    /// The number of steps.
    const STEPS: u32;

    /// The accumulators of the current step.
    fn load(&self) -> Array<Self::Sum, Self::Len>;

    /// Moves to the next step.
    fn advance(&mut self);
}

/// The accumulators of a [`TensorOp`](falchion_warp::TensorOp), in the steps of an
/// [`InterleavedTileIterator`](crate::InterleavedTileIterator) over `T`.
///
/// Lane λ holds columns 2q and 2q + 1 of every 8, where q = λ % 4, and a fragment has these pairs
/// side by side. So they are the right run of D only if B was reordered: in each group of I columns,
/// column q·I/4 + 2j + e must have moved to 8j + 2q + e.
#[derive(Debug)]
pub struct TensorOpFragmentIterator<'a, M: WarpMma, T> {
    accumulator: &'a Accumulator<M>,
    walk: Walk<M, T>,
}

impl<'a, M: WarpMma, T: Interleaved> TensorOpFragmentIterator<'a, M, T> {
    /// The iterator at the first step.
    #[inline(always)]
    pub fn new(accumulator: &'a Accumulator<M>) -> Self {
        Self { accumulator, walk: Walk::START }
    }
}

impl<M: WarpMma, T: Interleaved> AccumulatorFragmentIterator
    for TensorOpFragmentIterator<'_, M, T>
{
    type Sum = M::Sum;
    type Len = T::Run;

    const STEPS: u32 = Walk::<M, T>::STEPS;

    #[inline(always)]
    fn load(&self) -> Array<M::Sum, T::Run> {
        // A thread's values go by (column, row + 8, atom across, atom down).
        let (atom, corner) = (M::INSTRUCTION.mn(), self.walk.corner());
        let first_atom = (corner.row / atom.row * M::EXTENT.column + corner.column) / atom.column;
        let (atom_pairs, pair) = (atom.row / STEP_ROWS, corner.row % atom.row / STEP_ROWS);
        Array::from_fn(
            #[inline(always)]
            |index| {
                let pair = (first_atom + index as u32 / 2) * atom_pairs + pair;
                self.accumulator.sums()[2 * pair as usize + index % 2]
            },
        )
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.walk.advance();
    }
}
