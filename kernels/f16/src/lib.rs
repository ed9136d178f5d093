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
    { mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true } => {
        sm90_f16_f16_tn_128x128_ping_pong: (T, N) => f16;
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
    { mma: Wgmma<f16, 128>, tile: (64, 128, 64), stages: 8, cluster: (1, 1) } => {
        sm90_f16_f16_tn_64x128: (T, N) => f16;
    }
    // Layers. Other orders are repacked.
    { mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true } => {
        sm90_f16_f16_tn_128x128_layer: (T, N) => f16, LinearLayer;
        sm90_f16_f16_tt_128x128_layer: (T, T) => f16, LinearLayer;
        sm90_f16_f16_tn_128x128_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1) } => {
        sm90_f16_f16_tn_128x256_gated: (T, N) => f16, GatedLayer;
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
    // Few rows.
    { mma: Wgmma<f16, 16>, tile: (16, 64, 128), stages: 5, cluster: (1, 1), kernel: Swapped } => {
        sm90_f16_f16_tn_16x64x128_swapped: (T, N) => f16;
        sm90_f16_f16_tt_16x64x128_swapped: (T, T) => f16;
        sm90_f16_f32_tn_16x64x128_swapped: (T, N) => f32;
        sm90_f16_f16_tn_16x64x128_swapped_layer: (T, N) => f16, LinearLayer;
        sm90_f16_f16_tt_16x64x128_swapped_layer: (T, T) => f16, LinearLayer;
        sm90_f16_f16_tn_16x64x128_swapped_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 16>, tile: (16, 64, 256), stages: 5, cluster: (1, 1), kernel: Swapped } => {
        sm90_f16_f16_tn_16x64x256_swapped: (T, N) => f16;
        sm90_f16_f16_tn_16x64x256_swapped_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 32>, tile: (32, 64, 128), stages: 4, cluster: (1, 1), kernel: Swapped } => {
        sm90_f16_f16_tn_32x64x128_swapped: (T, N) => f16;
    }
    // Few tiles. Those whose stages take less than half of shared memory run two to a multiprocessor.
    { mma: Wgmma<f16, 16>, tile: (64, 16, 256), stages: 5, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x16x256_compact: (T, N) => f16;
        sm90_f16_f16_nn_64x16x256_compact: (N, N) => f16;
    }
    { mma: Wgmma<f16, 32>, tile: (64, 32, 128), stages: 9, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x32x128_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x64x64_compact: (T, N) => f16;
        sm90_f16_f16_tt_64x64x64_compact: (T, T) => f16;
        sm90_f16_f16_nn_64x64x64_compact: (N, N) => f16;
        sm90_f16_f16_nt_64x64x64_compact: (N, T) => f16;
        sm90_f16_f32_tn_64x64x64_compact: (T, N) => f32;
        sm90_f16_f16_tn_64x64x64_compact_layer: (T, N) => f16, LinearLayer;
    }
    { mma: Wgmma<f16, 64>, tile: (64, 64, 128), stages: 7, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x64x128_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 96>, tile: (64, 96, 64), stages: 11, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x96x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 128>, tile: (64, 128, 64), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x128x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 128>, tile: (64, 128, 128), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x128x128_compact: (T, N) => f16;
        sm90_f16_f16_tt_64x128x128_compact: (T, T) => f16;
        sm90_f16_f16_tn_64x128x128_compact_layer: (T, N) => f16, LinearLayer;
        sm90_f16_f16_tn_64x128x128_compact_gated: (T, N) => f16, GatedLayer;
    }
    { mma: Wgmma<f16, 192>, tile: (64, 192, 64), stages: 7, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x192x64_compact: (T, N) => f16;
    }
    // Few tiles, in clusters that share their loads.
    { mma: Wgmma<f16, 64>, tile: (64, 64, 128), stages: 7, cluster: (2, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x64x128_compact_tall: (T, N) => f16;
    }
    { mma: Wgmma<f16, 64>, tile: (64, 64, 128), stages: 7, cluster: (2, 2), kernel: Compact } => {
        sm90_f16_f16_tn_64x64x128_compact_square: (T, N) => f16;
    }
    { mma: Wgmma<f16, 96>, tile: (64, 96, 128), stages: 5, cluster: (2, 1), kernel: Compact } => {
        sm90_f16_f16_tn_64x96x128_compact_tall: (T, N) => f16;
    }
    // Widths that fill one round where the large tiles do not. Clusters spare L2 where lines are not aligned.
    { mma: Wgmma<f16, 96>, tile: (128, 96, 64), stages: 8, cluster: (1, 2), kernel: Compact } => {
        sm90_f16_f16_tn_128x96x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 7, cluster: (2, 1), kernel: Compact } => {
        sm90_f16_f16_tn_128x128x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 144>, tile: (128, 144, 64), stages: 6, cluster: (2, 1), kernel: Compact } => {
        sm90_f16_f16_tn_128x144x64_compact: (T, N) => f16;
        sm90_f16_f16_nn_128x144x64_compact: (N, N) => f16;
    }
    { mma: Wgmma<f16, 160>, tile: (128, 160, 64), stages: 6, cluster: (1, 2), kernel: Compact } => {
        sm90_f16_f16_tn_128x160x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 192>, tile: (128, 192, 64), stages: 5, cluster: (2, 1), kernel: Compact } => {
        sm90_f16_f16_tn_128x192x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 128>, tile: (192, 128, 64), stages: 5, cluster: (1, 2), kernel: Compact } => {
        sm90_f16_f16_tn_192x128x64_compact: (T, N) => f16;
    }
    { mma: Wgmma<f16, 192>, tile: (192, 192, 64), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_f16_f16_tn_192x192x64_compact: (T, N) => f16;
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
