//! The catalogue's kernels for `bf16`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    // The largest tile whose sums fit the registers, with as many stages as fit beside it.
    { mma: Wgmma<bf16, 256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1) } => {
        sm90_bf16_bf16_tn_128x256: (T, N) => bf16;
        sm90_bf16_bf16_tt_128x256: (T, T) => bf16;
        sm90_bf16_bf16_nn_128x256: (N, N) => bf16;
        sm90_bf16_bf16_nt_128x256: (N, T) => bf16;
        sm90_bf16_f32_tn_128x256: (T, N) => f32;
        sm90_bf16_f32_tt_128x256: (T, T) => f32;
        sm90_bf16_f32_nn_128x256: (N, N) => f32;
        sm90_bf16_f32_nt_128x256: (N, T) => f32;
    }
    { mma: TensorOp<Bf16M16N8K16, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage } => {
        sm80_bf16_bf16_tn_128x128: (T, N) => bf16;
        sm80_bf16_bf16_tt_128x128: (T, T) => bf16;
        sm80_bf16_bf16_nn_128x128: (N, N) => bf16;
        sm80_bf16_bf16_nt_128x128: (N, T) => bf16;
        sm80_bf16_f32_tn_128x128: (T, N) => f32;
        sm80_bf16_f32_tt_128x128: (T, T) => f32;
        sm80_bf16_f32_nn_128x128: (N, N) => f32;
        sm80_bf16_f32_nt_128x128: (N, T) => f32;
    }
    // Turing has no arithmetic on bf16, so its inputs are widened.
    { mma: Simt<Fma<f32>, 8, 8>, tile: (128, 128, 8), stages: 2, mainloop: DoubleBuffered } => {
        sm75_f32_bf16_nt_128x128: (N, T) => bf16;
    }
    // A cluster along N wastes fewer rows at the end of each group.
    { mma: Wgmma<bf16, 256>, tile: (128, 256, 64), stages: 4, cluster: (1, 2) } => {
        sm90_bf16_bf16_tn_128x256_wide: (T, N) => bf16;
        sm90_bf16_bf16_tt_128x256_wide: (T, T) => bf16;
    }
    // Smaller tiles, for batches and for problems with few of the large ones.
    { mma: Wgmma<bf16, 192>, tile: (128, 192, 64), stages: 4, cluster: (2, 1) } => {
        sm90_bf16_bf16_tn_128x192: (T, N) => bf16;
        sm90_bf16_bf16_tt_128x192: (T, T) => bf16;
        sm90_bf16_bf16_nn_128x192: (N, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true } => {
        sm90_bf16_bf16_tn_128x128_ping_pong: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 1) } => {
        sm90_bf16_bf16_tn_128x128: (T, N) => bf16;
        sm90_bf16_bf16_tt_128x128: (T, T) => bf16;
        sm90_bf16_bf16_nn_128x128: (N, N) => bf16;
        sm90_bf16_bf16_nt_128x128: (N, T) => bf16;
    }
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1) } => {
        sm90_bf16_bf16_tn_64x64: (T, N) => bf16;
        sm90_bf16_bf16_tt_64x64: (T, T) => bf16;
        sm90_bf16_bf16_nn_64x64: (N, N) => bf16;
        sm90_bf16_bf16_nt_64x64: (N, T) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (64, 128, 64), stages: 8, cluster: (1, 1) } => {
        sm90_bf16_bf16_tn_64x128: (T, N) => bf16;
    }
    // Layers. Other orders are repacked.
    { mma: Wgmma<bf16, 128>, tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true } => {
        sm90_bf16_bf16_tn_128x128_layer: (T, N) => bf16, LinearLayer;
        sm90_bf16_bf16_tt_128x128_layer: (T, T) => bf16, LinearLayer;
        sm90_bf16_bf16_tn_128x128_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1) } => {
        sm90_bf16_bf16_tn_128x256_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 128>, tile: (64, 128, 64), stages: 8, cluster: (1, 1) } => {
        sm90_bf16_bf16_tn_64x128_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1) } => {
        sm90_bf16_bf16_tn_64x64_layer: (T, N) => bf16, LinearLayer;
        sm90_bf16_bf16_tt_64x64_layer: (T, T) => bf16, LinearLayer;
    }
    { mma: TensorOp<Bf16M16N8K16, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage } => {
        sm80_bf16_bf16_tn_128x128_layer: (T, N) => bf16, LinearLayer;
        sm80_bf16_f32_tn_128x128_layer: (T, N) => f32, LinearLayer;
        sm80_bf16_bf16_tn_128x128_gated: (T, N) => bf16, GatedLayer;
    }
    // Few rows.
    { mma: Wgmma<bf16, 16>, tile: (16, 64, 128), stages: 5, cluster: (1, 1), kernel: Swapped } => {
        sm90_bf16_bf16_tn_16x64x128_swapped: (T, N) => bf16;
        sm90_bf16_bf16_tt_16x64x128_swapped: (T, T) => bf16;
        sm90_bf16_f32_tn_16x64x128_swapped: (T, N) => f32;
        sm90_bf16_bf16_tn_16x64x128_swapped_layer: (T, N) => bf16, LinearLayer;
        sm90_bf16_bf16_tt_16x64x128_swapped_layer: (T, T) => bf16, LinearLayer;
        sm90_bf16_bf16_tn_16x64x128_swapped_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 16>, tile: (16, 64, 256), stages: 5, cluster: (1, 1), kernel: Swapped } => {
        sm90_bf16_bf16_tn_16x64x256_swapped: (T, N) => bf16;
        sm90_bf16_bf16_tn_16x64x256_swapped_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 32>, tile: (32, 64, 128), stages: 4, cluster: (1, 1), kernel: Swapped } => {
        sm90_bf16_bf16_tn_32x64x128_swapped: (T, N) => bf16;
    }
    // Few tiles. Those whose stages take less than half of shared memory run two to a multiprocessor.
    { mma: Wgmma<bf16, 16>, tile: (64, 16, 256), stages: 5, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x16x256_compact: (T, N) => bf16;
        sm90_bf16_bf16_nn_64x16x256_compact: (N, N) => bf16;
    }
    { mma: Wgmma<bf16, 32>, tile: (64, 32, 128), stages: 9, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x32x128_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x64x64_compact: (T, N) => bf16;
        sm90_bf16_bf16_tt_64x64x64_compact: (T, T) => bf16;
        sm90_bf16_bf16_nn_64x64x64_compact: (N, N) => bf16;
        sm90_bf16_bf16_nt_64x64x64_compact: (N, T) => bf16;
        sm90_bf16_f32_tn_64x64x64_compact: (T, N) => f32;
        sm90_bf16_bf16_tn_64x64x64_compact_layer: (T, N) => bf16, LinearLayer;
    }
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 128), stages: 7, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x64x128_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 96>, tile: (64, 96, 64), stages: 11, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x96x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (64, 128, 64), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x128x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (64, 128, 128), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x128x128_compact: (T, N) => bf16;
        sm90_bf16_bf16_tt_64x128x128_compact: (T, T) => bf16;
        sm90_bf16_bf16_tn_64x128x128_compact_layer: (T, N) => bf16, LinearLayer;
        sm90_bf16_bf16_tn_64x128x128_compact_gated: (T, N) => bf16, GatedLayer;
    }
    { mma: Wgmma<bf16, 192>, tile: (64, 192, 64), stages: 7, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x192x64_compact: (T, N) => bf16;
    }
    // Few tiles, in clusters that share their loads.
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 128), stages: 7, cluster: (2, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x64x128_compact_tall: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 64>, tile: (64, 64, 128), stages: 7, cluster: (2, 2), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x64x128_compact_square: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 96>, tile: (64, 96, 128), stages: 5, cluster: (2, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_64x96x128_compact_tall: (T, N) => bf16;
    }
    // Widths that fill one round where the large tiles do not. Clusters spare L2 where lines are not aligned.
    { mma: Wgmma<bf16, 96>, tile: (128, 96, 64), stages: 8, cluster: (1, 2), kernel: Compact } => {
        sm90_bf16_bf16_tn_128x96x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (128, 128, 64), stages: 7, cluster: (2, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_128x128x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 144>, tile: (128, 144, 64), stages: 6, cluster: (2, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_128x144x64_compact: (T, N) => bf16;
        sm90_bf16_bf16_nn_128x144x64_compact: (N, N) => bf16;
    }
    { mma: Wgmma<bf16, 160>, tile: (128, 160, 64), stages: 6, cluster: (1, 2), kernel: Compact } => {
        sm90_bf16_bf16_tn_128x160x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 192>, tile: (128, 192, 64), stages: 5, cluster: (2, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_128x192x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 128>, tile: (192, 128, 64), stages: 5, cluster: (1, 2), kernel: Compact } => {
        sm90_bf16_bf16_tn_192x128x64_compact: (T, N) => bf16;
    }
    { mma: Wgmma<bf16, 192>, tile: (192, 192, 64), stages: 4, cluster: (1, 1), kernel: Compact } => {
        sm90_bf16_bf16_tn_192x192x64_compact: (T, N) => bf16;
    }
    { matrix_vector: bf16, sum: f32 } => {
        sm75_bf16_bf16_gemv: any => bf16;
        sm75_bf16_f32_gemv: any => f32;
        sm75_bf16_bf16_gemv_layer: any => bf16, LinearLayer;
    }
    { tiny: bf16, sum: f32 } => {
        sm75_bf16_bf16_tiny: any => bf16;
        sm75_bf16_f32_tiny: any => f32;
    }
}
