//! What happens to a finished tile: an [output operation](OutputOp) turns sums into results, and an
//! epilogue brings them to memory.
//!
//! | Epilogue | For | Route |
//! |---|---|---|
//! | [`StandardEpilogue`] | Any warp's product | Through shared memory, where partitions of K are added |
//! | [`TmaStore`] | Hopper's | Through shared memory and bulk copies, during the next mainloop |
//! | [`InterleavedEpilogue`] | Narrow integers in interleaved columns | Straight from registers |

#![no_std]

mod destination;
mod interleaved;
mod linear_combination;
mod matrix;
mod runs;
mod staging;
mod standard;
mod tma_store;

pub use destination::Destination;
use falchion_core::{Array, Element, Length, MatrixCoord};
pub use interleaved::{
    AccumulatorFragmentIterator, Interleaved, InterleavedEpilogue, InterleavedTileIterator,
    OutputTileIterator, TensorOpFragmentIterator,
};
pub use linear_combination::{LinearCombination, Scaled};
pub use matrix::{Source, Target};
pub use standard::StandardEpilogue;
pub use tma_store::TmaStore;

/// Turns the sums A·B into the values of D. It crosses the launch, so it is `#[repr(C)]`.
pub trait OutputOp: Copy + 'static {
    /// The elements of the accumulator.
    type Sum: Element;
    /// The elements of C and D.
    type Output: Element;

    /// The values of D for a thread's `share`, from its sums.
    fn apply<S: Share<Self::Output>>(
        &self,
        sums: Array<Self::Sum, S::Len>,
        share: &S,
    ) -> Array<Self::Output, S::Len>;
}

/// Some elements of D that one thread finishes together. They may lie past the edge, and then their
/// values are dropped.
pub trait Share<T: Element> {
    /// How many there are.
    type Len: Length;

    /// Where element number `index` lies in D.
    fn position(&self, index: u32) -> MatrixCoord;

    /// Reads the same elements of C, or zeros past the edge. C is not touched unless this is called.
    fn source(&self) -> Array<T, Self::Len>;
}
