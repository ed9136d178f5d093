//! The parts that multiply a stage of Hopper's mainloop.
//!
//! | Step | Adds the products | Default for |
//! |---|---|---|
//! | [`InPlace`] | In the tensor cores | `f16`, `bf16`, `tf32`, `i8` and `u8` |
//! | [`Promoted`] | In the tensor cores for 128 bytes of K, and from there on in the threads | `e4m3` and `e5m2` |

mod in_place;
mod promoted;

use falchion_core::{MatrixCoord, bf16, e4m3, e5m2, f16, tf32};
use falchion_warp::{Accumulator, WarpgroupMma};
pub use in_place::InPlace;
pub use promoted::Promoted;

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
