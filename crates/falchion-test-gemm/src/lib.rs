//! Kernels in configurations that the catalogue lacks, declared as a user's crate would.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion::epilogue::LinearCombination;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::warp::Wgmma;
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
