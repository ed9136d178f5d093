//! The parts that multiply a stage of Hopper's mainloop.
//!
//! | Step | Adds the products | Default for |
//! |---|---|---|
//! | [`InPlace`] | In the tensor cores | `f16`, `bf16`, `tf32`, `i8` and `u8` |
//! | [`Promoted`] | In the tensor cores for 128 bytes of K, and from there on in the threads | `e4m3` and `e5m2` |
//! | [`Unpromoted`] | As `InPlace`, which for 8-bit floats keeps only about 14 bits | |
//! | [`BlockScaled`] | As `Promoted`, with a factor for each 128 of K | |
//! | [`Dequantized`] | As `InPlace`, after the threads have decoded a quantised weight | |
//! | [`Rescaled`] | In the tensor cores for each group of a quantised weight, and with its scale in the threads | |
//! | [`Sparse`] | As either, with the instruction for a 2:4 sparse weight | |
//! | [`SplitF32`] | As `Promoted`, from three products of `f16` for each of `f32` | |

mod block_scaled;
mod dequantized;
mod in_place;
mod promoted;
mod sparse;
mod split_f32;

pub use block_scaled::{BlockScaled, ScaleMatrix};
pub use dequantized::{Dequantized, Rescaled};
use falchion_core::{MatrixCoord, bf16, e4m3, e5m2, f16, tf32};
use falchion_warp::{Accumulator, WarpgroupMma};
pub use in_place::{InFlight, InPlace, Unpromoted};
pub use promoted::Promoted;
pub use sparse::Sparse;
pub use split_f32::{Exponents, SplitF32, SplitState};

use crate::pipeline::{Consumer, FullStage};

/// Multiplies a tile's k-tiles, whose operands it sees as `A` and `B`, into the accumulators of `M`. It
/// crosses the launch.
///
/// All threads of a warpgroup make each call. Make every method `#[inline(always)]`.
pub trait StageMma<M: WarpgroupMma, A, B>: Copy {
    /// What a thread keeps from one k-tile to the next.
    type State;

    /// The registers that the state takes beside the accumulators.
    const EXTRA_REGISTERS: u32;

    /// The state before a tile's first k-tile.
    fn start(&self) -> Self::State;

    /// Starts fetching what a tile needs beside its stages. It is called before the first k-tile, if there is one.
    #[inline(always)]
    fn seek(&self, _state: &mut Self::State, _tile: TileStart) {}

    /// Multiplies a k-tile. Its stage must be released by the end of the next call, or of `finish`.
    fn step(&self, state: &mut Self::State, k_tile: KTile<A, B>, ring: &Consumer);

    /// Waits for the tile's accumulators.
    fn finish(&self, state: Self::State, ring: &Consumer) -> Accumulator<M>;
}

/// One k-tile of a warpgroup's part of a tile.
#[derive(Debug)]
#[non_exhaustive]
pub struct KTile<A, B> {
    /// The warpgroup's rows of A.
    pub a: A,
    /// The tile's columns of B.
    pub b: B,
    /// The stage that holds both, to [release](Consumer::release) once they have been read.
    pub stage: FullStage,
    /// The batch or group.
    pub batch: u32,
    /// Where the warpgroup's accumulators start in A·B, or in Bᵀ·Aᵀ if the kernel is swapped.
    pub corner: MatrixCoord,
    /// Where the k-tile starts along K, in elements.
    pub k: u32,
}

/// Where a warpgroup's part of a tile starts, as its first [`KTile`] will say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TileStart {
    /// The batch or group.
    pub batch: u32,
    /// Where the warpgroup's accumulators start.
    pub corner: MatrixCoord,
    /// Where the first k-tile starts along K.
    pub k: u32,
    /// The number of k-tiles.
    pub depth: u32,
}

/// An input type of `wgmma`, with the MMA step that keeps its products accurate.
pub trait DefaultStep {
    /// [`InPlace`] or [`Promoted`].
    type Step;
}

macro_rules! default_steps {
    ($($($input:ty),* => $step:ty;)*) => {$($(
        impl DefaultStep for $input {
            type Step = $step;
        }
    )*)*};
}

default_steps! {
    f16, bf16, tf32, i8, u8 => InPlace;
    e4m3, e5m2 => Promoted;
}
