//! The catalogue's kernels for `c32` and `c64`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    { mma: Simt<Fma<c32>, 8, 4>, tile: (128, 64, 16), stages: 3, mainloop: Multistage } => {
        sm80_c32_c32_tn_128x64: (T, N) => c32;
        sm80_c32_c32_tt_128x64: (T, T) => c32;
        sm80_c32_c32_nn_128x64: (N, N) => c32;
        sm80_c32_c32_nt_128x64: (N, T) => c32;
    }
    { mma: Simt<Fma<c32>, 8, 4>, tile: (128, 64, 8), stages: 2, mainloop: DoubleBuffered } => {
        sm75_c32_c32_nt_128x64: (N, T) => c32;
    }
    { mma: TensorOp<ComplexMma<F64M16N8K8>, 2, 8>, tile: (128, 64, 16), stages: 3, mainloop: Multistage } => {
        sm90_c64_c64_tn_128x64: (T, N) => c64;
        sm90_c64_c64_nn_128x64: (N, N) => c64;
        sm90_c64_c64_nt_128x64: (N, T) => c64;
    }
    // In this order the larger tile spills registers.
    { mma: TensorOp<ComplexMma<F64M16N8K8>, 2, 4>, tile: (64, 64, 32), stages: 3, mainloop: Multistage } => {
        sm90_c64_c64_tt_64x64: (T, T) => c64;
    }
    { mma: TensorOp<ComplexMma<F64M8N8K4>, 4, 4>, tile: (128, 64, 8), stages: 3, mainloop: Multistage } => {
        sm80_c64_c64_tn_128x64: (T, N) => c64;
    }
    { mma: Simt<Fma<c64>, 4, 4>, tile: (64, 64, 8), stages: 2, mainloop: DoubleBuffered } => {
        sm75_c64_c64_nt_64x64: (N, T) => c64;
    }
    // A small tile, for batches.
    { mma: TensorOp<ComplexMma<F64M16N8K8>, 2, 2>, tile: (16, 16, 8), stages: 3, mainloop: Multistage } => {
        sm90_c64_c64_tn_16x16: (T, N) => c64;
        sm90_c64_c64_tt_16x16: (T, T) => c64;
        sm90_c64_c64_nn_16x16: (N, N) => c64;
        sm90_c64_c64_nt_16x16: (N, T) => c64;
    }
    { matrix_vector: c32, sum: c32 } => {
        sm75_c32_c32_gemv: any => c32;
    }
    { tiny: c32, sum: c32 } => {
        sm75_c32_c32_tiny: any => c32;
    }
    { matrix_vector: c64, sum: c64 } => {
        sm75_c64_c64_gemv: any => c64;
    }
    { tiny: c64, sum: c64 } => {
        sm75_c64_c64_tiny: any => c64;
    }
}
