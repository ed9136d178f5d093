//! The catalogue's kernels for `f16`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    // The largest tile whose sums fit the registers, with as many stages as fit beside it.
    { mma: Wgmma<f16, 256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1) } => {
        sm90_f16_f16_tn_128x256: (T, N) => f16;
        sm90_f16_f16_tt_128x256: (T, T) => f16;
        sm90_f16_f16_nn_128x256: (N, N) => f16;
        sm90_f16_f16_nt_128x256: (N, T) => f16;
        sm90_f16_f32_tn_128x256: (T, N) => f32;
        sm90_f16_f32_tt_128x256: (T, T) => f32;
        sm90_f16_f32_nn_128x256: (N, N) => f32;
        sm90_f16_f32_nt_128x256: (N, T) => f32;
    }
    { mma: TensorOp<F16F32M16N8K16, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage } => {
        sm80_f16_f16_tn_128x128: (T, N) => f16;
        sm80_f16_f16_tt_128x128: (T, T) => f16;
        sm80_f16_f16_nn_128x128: (N, N) => f16;
        sm80_f16_f16_nt_128x128: (N, T) => f16;
        sm80_f16_f32_tn_128x128: (T, N) => f32;
        sm80_f16_f32_tt_128x128: (T, T) => f32;
        sm80_f16_f32_nn_128x128: (N, N) => f32;
        sm80_f16_f32_nt_128x128: (N, T) => f32;
    }
    { mma: TensorOp<F16F16M16N8K16, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage } => {
        sm80_f16_f16_tn_128x128_f16sums: (T, N) => f16;
    }
    { mma: TensorOp<F16F32M16N8K8, 4, 8>, tile: (128, 128, 32), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f16_f16_tn_128x128: (T, N) => f16;
        sm75_f16_f16_tt_128x128: (T, T) => f16;
        sm75_f16_f16_nn_128x128: (N, N) => f16;
        sm75_f16_f16_nt_128x128: (N, T) => f16;
        sm75_f16_f32_tn_128x128: (T, N) => f32;
    }
    { mma: TensorOp<F16F16M16N8K8, 4, 8>, tile: (128, 128, 32), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f16_f16_tn_128x128_f16sums: (T, N) => f16;
    }
    // A cluster along N wastes fewer rows at the end of each group.
    { mma: Wgmma<f16, 256>, tile: (128, 256, 64), stages: 4, cluster: (1, 2) } => {
        sm90_f16_f16_tn_128x256_wide: (T, N) => f16;
        sm90_f16_f16_tt_128x256_wide: (T, T) => f16;
    }
    // Smaller tiles, for batches and for problems with few of the large ones.
    { mma: Wgmma<f16, 192>, tile: (128, 192, 64), stages: 4, cluster: (2, 1) } => {
        sm90_f16_f16_tn_128x192: (T, N) => f16;
        sm90_f16_f16_tt_128x192: (T, T) => f16;
        sm90_f16_f16_nn_128x192: (N, N) => f16;
    }
    { mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 1) } => {
        sm90_f16_f16_tn_128x128: (T, N) => f16;
        sm90_f16_f16_tt_128x128: (T, T) => f16;
        sm90_f16_f16_nn_128x128: (N, N) => f16;
        sm90_f16_f16_nt_128x128: (N, T) => f16;
    }
    { mma: Wgmma<f16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1) } => {
        sm90_f16_f16_tn_64x64: (T, N) => f16;
        sm90_f16_f16_tt_64x64: (T, T) => f16;
        sm90_f16_f16_nn_64x64: (N, N) => f16;
        sm90_f16_f16_nt_64x64: (N, T) => f16;
    }
    // Layers. Other orders are repacked.
    { mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true } => {
        sm90_f16_f16_tn_128x128_layer: (T, N) => f16, LinearLayer;
        sm90_f16_f16_tt_128x128_layer: (T, T) => f16, LinearLayer;
        sm90_f16_f16_tn_128x128_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 128>, tile: (64, 128, 64), stages: 8, cluster: (1, 1) } => {
        sm90_f16_f16_tn_64x128_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1) } => {
        sm90_f16_f16_tn_64x64_layer: (T, N) => f16, LinearLayer;
        sm90_f16_f16_tt_64x64_layer: (T, T) => f16, LinearLayer;
    }
    { mma: TensorOp<F16F32M16N8K16, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage } => {
        sm80_f16_f16_tn_128x128_layer: (T, N) => f16, LinearLayer;
        sm80_f16_f32_tn_128x128_layer: (T, N) => f32, LinearLayer;
        sm80_f16_f16_tn_128x128_gated: (T, N) => f16, GatedLayer;
    }
    { mma: TensorOp<F16F32M16N8K8, 4, 8>, tile: (128, 128, 32), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f16_f16_tn_128x128_layer: (T, N) => f16, LinearLayer;
        sm75_f16_f16_tn_128x128_gated: (T, N) => f16, GatedLayer;
    }
    { matrix_vector: f16, sum: f32 } => {
        sm75_f16_f16_gemv: any => f16;
        sm75_f16_f32_gemv: any => f32;
        sm75_f16_f16_gemv_layer: any => f16, LinearLayer;
    }
    { tiny: f16, sum: f32 } => {
        sm75_f16_f16_tiny: any => f16;
        sm75_f16_f32_tiny: any => f32;
    }
}
