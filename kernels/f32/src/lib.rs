//! The catalogue's kernels for `f32` and `tf32`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = Wgmma<tf32, N>;

/// The family's entries.
pub const ENTRIES: Entries = Entries::Many(&[
    entries! {
        sm90_f32_32x32x32_clustered {
            mma: Simt<Fma<f32>, 8, 4>, tile: (32, 32, 32), stages: 4,
            mainloop: Multistage, partitions: 4, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_32x64x32_clustered {
            mma: Simt<Fma<f32>, 8, 8>, tile: (32, 64, 32), stages: 4,
            mainloop: Multistage, partitions: 4, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_64x32x32_clustered {
            mma: Simt<Fma<f32>, 8, 4>, tile: (64, 32, 32), stages: 4,
            mainloop: Multistage, partitions: 2, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_64x64x32_clustered {
            mma: Simt<Fma<f32>, 8, 8>, tile: (64, 64, 32), stages: 3,
            mainloop: Multistage, partitions: 2, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_64x64x16_clustered {
            mma: Simt<Fma<f32>, 8, 4>, tile: (64, 64, 16), stages: 4,
            mainloop: Multistage, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_128x64x16_clustered {
            mma: Simt<Fma<f32>, 8, 8>, tile: (128, 64, 16), stages: 3,
            mainloop: Multistage, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_32x32x32_unaligned {
            mma: Simt<Fma<f32>, 8, 4>, tile: (32, 32, 32), stages: 4,
            mainloop: Multistage, partitions: 4, unaligned: true, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_f32_64x64x16_unaligned {
            mma: Simt<Fma<f32>, 8, 4>, tile: (64, 64, 16), stages: 3,
            mainloop: Multistage, unaligned: true, kernel: Clustered
        } [any] => [Layer<f32>];

        sm80_f32_128x128 { mma: Simt<Fma<f32>, 8, 8>, tile: (128, 128, 32), stages: 3, mainloop: Multistage }
            [any] => [Layer<f32>];
        // In the other orders, a thread's operands for one k all lie in one register bank.
        sm80_f32_128x128_rolled { mma: Simt<Fma<f32>, 16, 8>, tile: (128, 128, 32), stages: 3, mainloop: Rolled }
            [nt] => [Layer<f32>];
        sm80_f32_64x64 { mma: Simt<Fma<f32>, 8, 8>, tile: (64, 64, 16), stages: 3, mainloop: Multistage }
            [any] => [Layer<f32>];
        sm80_f32_16x128 { mma: Simt<Fma<f32>, 4, 4>, tile: (16, 128, 32), stages: 3, mainloop: Multistage }
            [t_any] => [Layer<f32>];

        sm75_f32_128x128 { mma: Simt<Fma<f32>, 8, 8>, tile: (128, 128, 8), stages: 2, mainloop: DoubleBuffered }
            [any] => [Layer<f32>],
            [nt] => [Gated<f32>];
        sm75_f32_64x64 { mma: Simt<Fma<f32>, 8, 8>, tile: (64, 64, 8), stages: 2, mainloop: DoubleBuffered }
            [tn] => [Layer<f32>, Gated<f32>];
        sm75_f32_16x128 { mma: Simt<Fma<f32>, 4, 4>, tile: (16, 128, 32), stages: 2, mainloop: DoubleBuffered }
            [tn] => [Layer<f32>, Gated<f32>];

        sm75_f32_gemv { matrix_vector: f32, sum: f32 } [any] => [Layer<f32>];
        sm75_f32_tiny { tiny: f32, sum: f32 } [any] => [Linear<f32>];
    },
    hopper! {
        sm90_tf32, Hopper;
        [largest, square, small, between, narrow] => [Layer<f32>];
        [largest, small] => [Gated<f32>];
    },
    entries! {
        sm90_f32_256x128_split { mma: Wgmma<f16, 128>, tile: (256, 128, 64), stages: 4, cluster: (2, 1), step: SplitF32 }
            [tn] => [Layer<f32>];
        sm90_f32_128x128_split {
            mma: Wgmma<f16, 128>, tile: (128, 128, 64), stages: 7, cluster: (2, 1), kernel: Compact, step: SplitF32
        } [tn] => [Layer<f32>];

        sm90_tf32_32x32x32_clustered {
            mma: TensorOp<HopperTf32, 1, 4>, tile: (32, 32, 32), stages: 6,
            mainloop: Multistage, partitions: 2, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_tf32_32x32x64_clustered {
            mma: TensorOp<HopperTf32, 2, 4>, tile: (32, 32, 64), stages: 4,
            mainloop: Multistage, partitions: 4, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_tf32_64x32x32_clustered {
            mma: TensorOp<HopperTf32, 2, 4>, tile: (64, 32, 32), stages: 5,
            mainloop: Multistage, partitions: 2, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_tf32_64x64x32_clustered {
            mma: TensorOp<HopperTf32, 2, 4>, tile: (64, 64, 32), stages: 4,
            mainloop: Multistage, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_tf32_128x64x32_clustered {
            mma: TensorOp<HopperTf32, 2, 8>, tile: (128, 64, 32), stages: 4,
            mainloop: Multistage, kernel: Clustered
        } [any] => [Layer<f32>];
        sm90_tf32_32x32x32_unaligned {
            mma: TensorOp<HopperTf32, 1, 4>, tile: (32, 32, 32), stages: 6,
            mainloop: Multistage, partitions: 2, unaligned: true, kernel: Clustered
        } [any] => [Layer<f32>];

        sm80_tf32_128x128 { mma: TensorOp<Tf32M16N8K8, 4, 4>, tile: (128, 128, 32), stages: 3, mainloop: Multistage }
            [any] => [Layer<f32>];
        sm80_tf32_64x64 { mma: TensorOp<Tf32M16N8K8, 2, 4>, tile: (64, 64, 32), stages: 3, mainloop: Multistage }
            [any] => [Layer<f32>];
        sm80_tf32_16x128 { mma: TensorOp<Tf32M16N8K8, 1, 4>, tile: (16, 128, 32), stages: 4, mainloop: Multistage }
            [t_any] => [Layer<f32>];
    },
]);
