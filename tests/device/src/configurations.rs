//! Kernels in configurations that the catalogue lacks, declared as a user's crate would.

use falchion::arch::mma::Bf16M16N8K16;
use falchion::epilogue::LinearCombination;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::numbers::{e4m3, e5m2};
use falchion::thread::{Dot, PairedFma};
use falchion::threadblock::mainloop::{DoubleBuffered, Multistage};
use falchion::warp::{Simt, TensorOp, Wgmma};
use falchion::{bf16, f16, gemm_config, gemm_kernel};

gemm_config! {
    /// One consumer, no cluster, the shortest ring, and two panels along K.
    pub struct Single;
    mma: Wgmma<bf16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 128), stages: 2, cluster: (1, 1)
}

gemm_config! {
    /// Three consumers, and a cluster that splits A inside a panel.
    pub struct Triple;
    mma: Wgmma<f16, 128>, layouts: (ColumnMajor, ColumnMajor),
    tile: (192, 128, 64), stages: 3, cluster: (1, 2)
}

gemm_config! {
    /// Two atoms for each consumer, and a cluster that shares both operands.
    pub struct Tall;
    mma: Wgmma<bf16, 128>, layouts: (ColumnMajor, RowMajor),
    tile: (256, 128, 64), stages: 4, cluster: (2, 2)
}

gemm_kernel! {
    /// [`Single`] with f32 output.
    pub SINGLE, Single, LinearCombination<f32>
}

gemm_kernel! {
    /// [`Triple`] with f16 output.
    pub TRIPLE, Triple, LinearCombination<f16>
}

gemm_kernel! {
    /// [`Tall`] with bf16 output.
    pub TALL, Tall, LinearCombination<bf16>
}

gemm_config! {
    /// Two atoms of 8-bit floats in turn, over two pieces of K in each k-tile.
    pub struct Pieces;
    mma: Wgmma<e4m3, 64, e5m2>, layouts: (RowMajor, ColumnMajor),
    tile: (256, 64, 256), stages: 2, cluster: (1, 1)
}

gemm_config! {
    /// Two atoms for each consumer, and rows of D that end inside a line.
    pub struct Narrow;
    mma: Wgmma<f16, 80>, layouts: (ColumnMajor, ColumnMajor),
    tile: (256, 80, 64), stages: 3, cluster: (2, 1), kernel: Compact
}

gemm_config! {
    /// Signed bytes times unsigned ones, which a swapped kernel must not confuse.
    pub struct Exchanged;
    mma: Wgmma<u8, 48, i8>, layouts: (RowMajor, ColumnMajor),
    tile: (48, 128, 128), stages: 2, cluster: (2, 1), kernel: Swapped
}

gemm_kernel! {
    /// [`Narrow`] with f16 output.
    pub NARROW, Narrow, LinearCombination<f16>
}

gemm_kernel! {
    /// [`Exchanged`] with i32 output.
    pub EXCHANGED, Exchanged, LinearCombination<i32, i32>
}

gemm_config! {
    /// Four warps on one part of the tile, and the shortest ring.
    pub struct Partitioned;
    mma: TensorOp<Bf16M16N8K16, 2, 8>, layouts: (RowMajor, RowMajor),
    tile: (32, 64, 128), stages: 2, mainloop: Multistage, partitions: 4
}

gemm_config! {
    /// Two partitions of each of two parts, from the integer dot product.
    pub struct Dots;
    mma: Simt<Dot<i8, u8>, 8, 4>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 32, 64), stages: 2, mainloop: DoubleBuffered, partitions: 2
}

gemm_config! {
    /// Paired `f16` arithmetic.
    pub struct Pairs;
    mma: Simt<PairedFma, 8, 4>, layouts: (ColumnMajor, RowMajor),
    tile: (64, 64, 16), stages: 3, mainloop: Multistage
}

gemm_kernel! {
    /// [`Pieces`] with f32 output.
    pub PIECES, Pieces, LinearCombination<f32>
}

gemm_kernel! {
    /// [`Partitioned`] with bf16 output.
    pub PARTITIONED, Partitioned, LinearCombination<bf16>
}

gemm_kernel! {
    /// [`Dots`] with i32 output.
    pub DOTS, Dots, LinearCombination<i32, i32>
}

gemm_kernel! {
    /// [`Pairs`] with f16 output.
    pub PAIRS, Pairs, LinearCombination<f16, f16>
}
