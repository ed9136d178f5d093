//! The catalogue's kernels that serve both `f16` and `bf16`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<f16, N>>;
type Ampere = OrSibling<F16F32M16N8K16>;

/// The family's entries.
pub const ENTRIES: Entries = Entries::Many(&[
    hopper! {
        sm90_half, Hopper;
        [largest, ping_pong, small, between, streaming, one_wave, largest_compact] => [Layer<Half>, Gated<Half>];
        [closer, three_quarters, batched, narrow, square, fine] => [Layer<Half>];
        [largest, ping_pong, small] => [Layer<f32>];
        [ping_pong, small] => [Gated<f32>];
    },
    entries! {
        // The rows of a gather stay in L2 where they lie, and their copy would not.
        sm90_half_128x256_gathering {
            mma: Hopper<256>, tile: (128, 256, 64), stages: 4, cluster: (1, 1), a: CpAsync<_, IndexedRows>
        } [tn] => [Gated<Half>];
        sm90_half_128x128_gathering {
            mma: Hopper<128>, tile: (128, 128, 64), stages: 6, cluster: (1, 1), a: CpAsync<_, IndexedRows>
        } [tn] => [Layer<Half>, Gated<Half>];

        sm90_half_32x32x64_unaligned {
            mma: TensorOp<Ampere, 1, 4>, tile: (32, 32, 64), stages: 2,
            mainloop: DoubleBuffered, partitions: 2, unaligned: true, kernel: Clustered
        } [any] => [Layer<Half>];
        sm90_half_64x64x32_unaligned {
            mma: TensorOp<Ampere, 1, 4>, tile: (64, 64, 32), stages: 2,
            mainloop: DoubleBuffered, unaligned: true, kernel: Clustered
        } [any] => [Layer<Half>];
        sm90_half_64x64x64_unaligned {
            mma: TensorOp<Ampere, 1, 4>, tile: (64, 64, 64), stages: 2,
            mainloop: DoubleBuffered, unaligned: true, kernel: Clustered
        } [any] => [Layer<Half>];

        sm80_half_128x128 { mma: TensorOp<Ampere, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage }
            [any] => [Layer<Half>, Layer<f32>],
            [tn] => [Gated<Half>, Gated<f32>];
        sm80_half_64x64 { mma: TensorOp<Ampere, 2, 4>, tile: (64, 64, 64), stages: 3, mainloop: Multistage }
            [any] => [Layer<Half>],
            [tn] => [Layer<f32>, Gated<Half>, Gated<f32>];
        sm80_half_16x128 { mma: TensorOp<Ampere, 1, 4>, tile: (16, 128, 64), stages: 4, mainloop: Multistage }
            [t_any] => [Layer<Half>, Layer<f32>],
            [tn] => [Gated<Half>, Gated<f32>];

        // A weight that few rows read passes once, so all SMs must share it, with long runs of each line in flight.
        sm80_half_16x32 {
            mma: TensorOp<Ampere, 1, 4>, tile: (16, 32, 256), stages: 4, mainloop: Multistage, partitions: 4
        } [tn] => [Layer<Half>];
        sm80_half_32x64 {
            mma: TensorOp<Ampere, 2, 4>, tile: (32, 64, 128), stages: 4, mainloop: Multistage, partitions: 2
        } [t_any] => [Layer<Half>];
    },
]);
