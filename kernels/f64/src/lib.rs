//! The catalogue's kernels for `f64`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    // `wgmma` has no f64, but Hopper's larger `mma.sync` is twice as fast as Ampere's.
    { mma: TensorOp<F64M16N8K4, 4, 4>, tile: (128, 128, 32), stages: 3, mainloop: Multistage } => {
        sm90_f64_f64_tn_128x128: (T, N) => f64;
        sm90_f64_f64_tt_128x128: (T, T) => f64;
        sm90_f64_f64_nn_128x128: (N, N) => f64;
        sm90_f64_f64_nt_128x128: (N, T) => f64;
    }
    { mma: TensorOp<F64M8N8K4, 8, 4>, tile: (128, 128, 16), stages: 3, mainloop: Multistage } => {
        sm80_f64_f64_tn_128x128: (T, N) => f64;
        sm80_f64_f64_tt_128x128: (T, T) => f64;
        sm80_f64_f64_nn_128x128: (N, N) => f64;
        sm80_f64_f64_nt_128x128: (N, T) => f64;
    }
    { mma: Simt<Fma<f64>, 8, 4>, tile: (128, 64, 8), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f64_f64_nt_128x64: (N, T) => f64;
    }
    // A small tile, for batches.
    { mma: TensorOp<F64M16N8K8, 1, 4>, tile: (32, 32, 16), stages: 3, mainloop: Multistage } => {
        sm90_f64_f64_tn_32x32: (T, N) => f64;
        sm90_f64_f64_tt_32x32: (T, T) => f64;
        sm90_f64_f64_nn_32x32: (N, N) => f64;
        sm90_f64_f64_nt_32x32: (N, T) => f64;
    }
    { matrix_vector: f64, sum: f64 } => {
        sm75_f64_f64_gemv: any => f64;
    }
    { tiny: f64, sum: f64 } => {
        sm75_f64_f64_tiny: any => f64;
    }
}
