//! The catalogue's kernels for `e4m3` and `e5m2`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    // Two narrow atoms for each consumer leave registers for the short sum of one.
    { mma: Wgmma<e4m3, 128>, tile: (256, 128, 128), stages: 4, cluster: (2, 1) } => {
        sm90_e4m3_bf16_tn_256x128: (T, N) => bf16;
        sm90_e4m3_f16_tn_256x128: (T, N) => f16;
        sm90_e4m3_f32_tn_256x128: (T, N) => f32;
        sm90_e4m3_bf16_tn_256x128_layer: (T, N) => bf16, LinearLayer;
        sm90_e4m3_f16_tn_256x128_layer: (T, N) => f16, LinearLayer;
    }
    { mma: Wgmma<e5m2, 128>, tile: (256, 128, 128), stages: 4, cluster: (2, 1) } => {
        sm90_e5m2_bf16_tn_256x128: (T, N) => bf16;
        sm90_e5m2_f16_tn_256x128: (T, N) => f16;
        sm90_e5m2_f32_tn_256x128: (T, N) => f32;
    }
}
