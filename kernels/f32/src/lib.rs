//! The catalogue's kernels for `f32` and `tf32`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    { mma: Simt<Fma<f32>, 8, 8>, tile: (128, 128, 32), stages: 3, mainloop: Multistage } => {
        sm80_f32_f32_tn_128x128: (T, N) => f32;
        sm80_f32_f32_tt_128x128: (T, T) => f32;
        sm80_f32_f32_nn_128x128: (N, N) => f32;
        sm80_f32_f32_nt_128x128: (N, T) => f32;
    }
    { mma: Simt<Fma<f32>, 8, 8>, tile: (128, 128, 8), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f32_f32_tn_128x128: (T, N) => f32;
        sm75_f32_f32_tt_128x128: (T, T) => f32;
        sm75_f32_f32_nn_128x128: (N, N) => f32;
        sm75_f32_f32_nt_128x128: (N, T) => f32;
        sm75_f32_f32_nt_128x128_layer: (N, T) => f32, LinearLayer;
        sm75_f32_f32_nt_128x128_gated: (N, T) => f32, GatedLayer;
    }
    { mma: Wgmma<tf32, 256>, tile: (128, 256, 32), stages: 4, cluster: (2, 1) } => {
        sm90_tf32_f32_tn_128x256: (T, N) => f32;
        sm90_tf32_f32_tn_128x256_layer: (T, N) => f32, LinearLayer;
    }
    { mma: TensorOp<Tf32M16N8K8, 4, 4>, tile: (128, 128, 32), stages: 3, mainloop: Multistage } => {
        sm80_tf32_f32_tn_128x128: (T, N) => f32;
        sm80_tf32_f32_tt_128x128: (T, T) => f32;
        sm80_tf32_f32_nn_128x128: (N, N) => f32;
        sm80_tf32_f32_nt_128x128: (N, T) => f32;
    }
    // A small tile, for batches.
    { mma: Simt<Fma<f32>, 8, 8>, tile: (64, 64, 16), stages: 3, mainloop: Multistage } => {
        sm80_f32_f32_tn_64x64: (T, N) => f32;
        sm80_f32_f32_tt_64x64: (T, T) => f32;
        sm80_f32_f32_nn_64x64: (N, N) => f32;
        sm80_f32_f32_nt_64x64: (N, T) => f32;
    }
    { matrix_vector: f32, sum: f32 } => {
        sm75_f32_f32_gemv: any => f32;
    }
    { tiny: f32, sum: f32 } => {
        sm75_f32_f32_tiny: any => f32;
    }
}
