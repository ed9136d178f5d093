//! The catalogue's kernels for quantised weights. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<f16, N>>;
type Ampere = OrSibling<F16F32M16N8K16>;

/// The family's entries.
pub const ENTRIES: Entries = entries! {
    // Decoding bounds few rows, so an SM takes several blocks, whose warps hide each other's latency.
    sm90_quantized_16x64 {
        mma: Hopper<16>, tile: (16, 64, 128), stages: 6, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, AnyCodes>, step: Rescaled
    } [tn] => [Layer<Half>, Gated<Half>];
    sm90_quantized_16x128 {
        mma: Hopper<16>, tile: (16, 128, 128), stages: 4, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, AnyCodes>, step: Rescaled
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>];
    sm90_quantized_32x128 {
        mma: Hopper<32>, tile: (32, 128, 128), stages: 3, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, AnyCodes>, step: Dequantized
    } [tn] => [Layer<Half>, Gated<Half>];
    sm90_quantized_64x128 {
        mma: Hopper<64>, tile: (64, 128, 128), stages: 5, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, AnyCodes>, step: Dequantized
    } [tn] => [Layer<Half>, Gated<Half>, Gated<f32>];
    sm90_quantized_64x256_narrow {
        mma: Hopper<64>, tile: (64, 256, 128), stages: 6, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, NarrowCodes>, step: Dequantized
    } [tn] => [Layer<Half>];
    sm90_quantized_128x128 {
        mma: Hopper<128>, tile: (128, 128, 128), stages: 4, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, AnyCodes>, step: Dequantized
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>];

    // Each tile decodes its weights again, so for many rows it is long in those.
    sm90_quantized_256x128_narrow {
        mma: Hopper<256>, tile: (256, 128, 128), stages: 3, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, NarrowCodes>, step: Dequantized
    } [tn] => [Layer<Half>];
    sm90_quantized_256x128_persistent {
        mma: Hopper<256>, tile: (256, 128, 128), stages: 3, cluster: (1, 2), kernel: SwappedPersistent,
        b: Packed<_, NarrowCodes>, step: Dequantized
    } [tn] => [Layer<Half>, Gated<Half>];
    sm90_quantized_192x128_persistent {
        mma: Hopper<192>, tile: (192, 128, 128), stages: 3, cluster: (1, 2), kernel: SwappedPersistent,
        b: Packed<_, AnyCodes>, step: Dequantized
    } [tn] => [Layer<Half>, Gated<Half>];

    sm80_quantized_16x128 {
        mma: TensorOp<Ampere, 1, 4>, tile: (16, 128, 128), stages: 3, mainloop: PackedMultistage<AnyCodes>
    } [tn] => [Layer<Half>, Gated<Half>];
    sm80_quantized_64x128 {
        mma: TensorOp<Ampere, 4, 4>, tile: (64, 128, 128), stages: 2, mainloop: PackedMultistage<AnyCodes>
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
};
