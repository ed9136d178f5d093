//! Interleaved kernels that the catalogue lacks, declared as a user's crate would.

pub mod parts;

use falchion::arch::mma::{S4M8N8K32, S4M16N8K64, S8M16N8K32, U4M8N8K32, U8S8M8N8K16};
use falchion::gemm::interleaved_kernel;
use falchion::threadblock::mainloop::{DoubleBuffered, Multistage};
use falchion::warp::TensorOp;

interleaved_kernel! {
    /// Atoms of 16 rows, and two groups to a warp.
    pub AMPERE_S8;
    mma: TensorOp<S8M16N8K32, 2, 8>, tile: (64, 128, 128), stages: 3, mainloop: Multistage
}

interleaved_kernel! {
    /// Atoms of 16 rows for 4 bits.
    pub AMPERE_S4;
    mma: TensorOp<S4M16N8K64, 2, 8>, tile: (64, 64, 128), stages: 3, mainloop: Multistage
}

interleaved_kernel! {
    /// Two groups of 4 bits to a warp.
    pub WIDE_S4;
    mma: TensorOp<S4M8N8K32, 4, 16>, tile: (64, 128, 128), stages: 2, mainloop: DoubleBuffered
}

interleaved_kernel! {
    /// Unsigned data with signed weights, and one group to a warp and to a k-tile.
    pub MIXED_U8;
    mma: TensorOp<U8S8M8N8K16, 4, 4>, tile: (64, 32, 32), stages: 2, mainloop: DoubleBuffered
}

interleaved_kernel! {
    /// A block of one warp.
    pub SINGLE_U4;
    mma: TensorOp<U4M8N8K32, 4, 8>, tile: (32, 64, 128), stages: 2, mainloop: DoubleBuffered
}
