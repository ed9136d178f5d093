//! What happens to a finished tile: an [output operation](OutputOp) turns the sums into results, in
//! registers, and a [store](TmaStore) rounds them and writes them out.

#![no_std]

mod destination;
mod linear_combination;
mod source;
mod staging;
mod tma_store;

pub use destination::Destination;
use falchion_core::{Float, MatrixCoord};
use falchion_warp::{Accumulator, TiledMma};
pub use linear_combination::LinearCombination;
pub use source::Source;
pub use tma_store::TmaStore;

/// Turns the sums A·B into the values of D. It crosses the launch, so it is `#[repr(C)]`.
pub trait OutputOp: Copy + 'static {
    /// The elements of D, to which the store rounds.
    type Output: Float;

    /// Transforms a thread's share of the tile at `corner`, which may reach past the edge of D.
    fn apply<M: TiledMma>(&self, accumulator: &mut Accumulator<M>, corner: MatrixCoord);
}
