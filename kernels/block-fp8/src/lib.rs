//! The catalogue's kernels for 8-bit floats with block scales or with short sums. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<e4m3, N>>;

/// The family's entries.
pub const ENTRIES: Entries = entries! {
    sm90_block_fp8_16x128 {
        mma: Hopper<16>, tile: (16, 128, 128), stages: 6, cluster: (1, 1), kernel: Swapped, step: BlockScaled<true>
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
    sm90_block_fp8_64x64 {
        mma: Hopper<64>, tile: (64, 64, 128), stages: 6, cluster: (1, 1), kernel: Compact, step: BlockScaled
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
    sm90_block_fp8_128x128_compact {
        mma: Hopper<128>, tile: (128, 128, 128), stages: 6, cluster: (1, 1), kernel: Compact, step: BlockScaled
    } [tn] => [Layer<Half>, Gated<Half>];
    sm90_block_fp8_128x128 {
        mma: Hopper<128>, tile: (128, 128, 128), stages: 6, cluster: (2, 1), step: BlockScaled
    } [tn] => [Layer<Half>];
    // While one consumer scales its sums, the other two keep the tensor cores busy.
    sm90_block_fp8_192x128 {
        mma: Hopper<128>, tile: (192, 128, 128), stages: 4, cluster: (1, 2), step: BlockScaled
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
    sm90_block_fp8_256x128 {
        mma: Hopper<128>, tile: (256, 128, 128), stages: 4, cluster: (1, 2), step: BlockScaled
    } [tn] => [Layer<Half>];

    sm90_short_fp8_128x256 {
        mma: Hopper<256>, tile: (128, 256, 128), stages: 4, cluster: (2, 1), step: Unpromoted
    } [tn] => [Layer<Half>];
};
