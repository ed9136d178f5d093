//! The catalogue's kernels for 2:4 sparse weights. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Halves<const N: usize> = OrSibling<Wgmma<f16, N>>;
type Floats<const N: usize> = OrSibling<Wgmma<e4m3, N>>;
type Integers<const N: usize> = OrSibling<Wgmma<i8, N>>;

/// The family's entries.
pub const ENTRIES: Entries = entries! {
    sm90_sparse_half_16x64 {
        mma: Halves<16>, tile: (16, 64, 128), stages: 7, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, TwoOfFour<f16>>, step: Sparse<InPlace>
    } [tn] => [Layer<Half>, Gated<Half>];
    sm90_sparse_half_128x128 {
        mma: Halves<128>, tile: (128, 128, 128), stages: 4, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, TwoOfFour<f16>>, step: Sparse<InPlace>
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
    sm90_sparse_half_128x256 {
        mma: Halves<128>, tile: (128, 256, 128), stages: 3, cluster: (2, 1), kernel: SwappedPersistent,
        b: Packed<_, TwoOfFour<f16>>, step: Sparse<InPlace>
    } [tn] => [Layer<Half>, Gated<Half>];

    sm90_sparse_fp8_16x64 {
        mma: Floats<16>, tile: (16, 64, 256), stages: 7, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, TwoOfFour<e4m3>>, step: Sparse<Promoted>
    } [tn] => [Layer<Half>];
    sm90_sparse_fp8_128x128 {
        mma: Floats<128>, tile: (128, 128, 256), stages: 4, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, TwoOfFour<e4m3>>, step: Sparse<Promoted>
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>, Gated<f32>];
    sm90_sparse_short_fp8_192x128 {
        mma: Floats<192>, tile: (192, 128, 256), stages: 3, cluster: (1, 2), kernel: SwappedPersistent,
        b: Packed<_, TwoOfFour<e4m3>>, step: Sparse<Unpromoted>
    } [tn] => [Layer<Half>];

    sm90_sparse_int8_32x64 {
        mma: Integers<32>, tile: (32, 64, 256), stages: 6, cluster: (1, 1), kernel: Swapped,
        b: Packed<_, TwoOfFour<i8>>, step: Sparse<InPlace>
    } [tn] => [Linear<i32>, Layer<Half>];
    sm90_sparse_int8_128x256 {
        mma: Integers<128>, tile: (128, 256, 256), stages: 3, cluster: (2, 1), kernel: SwappedPersistent,
        b: Packed<_, TwoOfFour<i8>>, step: Sparse<InPlace>
    } [tn] => [Linear<i32>, Layer<Half>];

    sm80_sparse_half_64x128 {
        mma: TensorOp<OrSibling<F16F32M16N8K16>, 4, 4>, tile: (64, 128, 128), stages: 2,
        mainloop: PackedMultistage<TwoOfFour<f16>>
    } [tn] => [Layer<Half>, Gated<Half>, Layer<f32>];
    sm80_sparse_int8_64x128 {
        mma: TensorOp<OrSibling<S8M16N8K32>, 4, 4>, tile: (64, 128, 256), stages: 2,
        mainloop: PackedMultistage<TwoOfFour<i8>>
    } [tn] => [Linear<i32>, Layer<Half>, Gated<Half>, Layer<f32>];
};
