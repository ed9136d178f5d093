//! The catalogue's kernels for `c32` and `c64`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper = ComplexMma<F64M16N8K8>;
type Ampere = ComplexMma<F64M8N8K4>;

/// The family's entries.
pub const ENTRIES: Entries = entries! {
    sm90_c32_16x16x16_clustered {
        mma: Simt<Fma<c32>, 4, 2>, tile: (16, 16, 16), stages: 4,
        mainloop: Multistage, partitions: 4, kernel: Clustered
    } [any] => [Biased<c32>];
    sm90_c32_32x32x16_clustered {
        mma: Simt<Fma<c32>, 4, 4>, tile: (32, 32, 16), stages: 4,
        mainloop: Multistage, partitions: 2, kernel: Clustered
    } [any] => [Biased<c32>];
    sm90_c32_64x32x16_clustered {
        mma: Simt<Fma<c32>, 8, 4>, tile: (64, 32, 16), stages: 4,
        mainloop: Multistage, partitions: 2, kernel: Clustered
    } [any] => [Biased<c32>];
    sm90_c32_32x32x16_unaligned {
        mma: Simt<Fma<c32>, 4, 4>, tile: (32, 32, 16), stages: 4,
        mainloop: Multistage, partitions: 2, unaligned: true, kernel: Clustered
    } [any] => [Biased<c32>];

    sm80_c32_128x64 { mma: Simt<Fma<c32>, 8, 4>, tile: (128, 64, 16), stages: 3, mainloop: Multistage }
        [any] => [Biased<c32>];
    sm80_c32_64x64_rolled { mma: Simt<Fma<c32>, 8, 8>, tile: (64, 64, 16), stages: 3, mainloop: Rolled }
        [any] => [Biased<c32>];
    sm80_c32_32x32 { mma: Simt<Fma<c32>, 4, 2>, tile: (32, 32, 16), stages: 3, mainloop: Multistage }
        [any] => [Biased<c32>];
    sm80_c32_16x64 { mma: Simt<Fma<c32>, 4, 2>, tile: (16, 64, 16), stages: 3, mainloop: Multistage }
        [t_any] => [Biased<c32>];
    sm75_c32_128x64 { mma: Simt<Fma<c32>, 8, 4>, tile: (128, 64, 8), stages: 2, mainloop: DoubleBuffered }
        [nt] => [Biased<c32>];
    sm75_c32_16x64 { mma: Simt<Fma<c32>, 4, 2>, tile: (16, 64, 16), stages: 2, mainloop: DoubleBuffered }
        [tn] => [Biased<c32>];

    sm90_c64_16x16x16_clustered {
        mma: TensorOp<Hopper, 2, 2>, tile: (16, 16, 16), stages: 4,
        mainloop: Multistage, partitions: 2, kernel: Clustered
    } [any] => [Biased<c64>];
    sm90_c64_32x32x16_clustered {
        mma: TensorOp<Hopper, 2, 2>, tile: (32, 32, 16), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<c64>];
    sm90_c64_64x32x16_clustered {
        mma: TensorOp<Hopper, 2, 4>, tile: (64, 32, 16), stages: 3,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<c64>];
    sm90_c64_128x64 { mma: TensorOp<Hopper, 2, 8>, tile: (128, 64, 16), stages: 3, mainloop: Multistage }
        [tn, nn, nt] => [Biased<c64>];
    // In this order the larger tile spills registers.
    sm90_c64_64x64 { mma: TensorOp<Hopper, 2, 4>, tile: (64, 64, 32), stages: 3, mainloop: Multistage }
        [tt] => [Biased<c64>];
    sm90_c64_16x16 { mma: TensorOp<Hopper, 2, 2>, tile: (16, 16, 8), stages: 3, mainloop: Multistage }
        [any] => [Biased<c64>];
    sm80_c64_128x64 { mma: TensorOp<Ampere, 4, 4>, tile: (128, 64, 8), stages: 3, mainloop: Multistage }
        [tn] => [Biased<c64>];
    sm80_c64_16x64 { mma: TensorOp<Ampere, 2, 4>, tile: (16, 64, 8), stages: 3, mainloop: Multistage }
        [tn] => [Biased<c64>];
    sm75_c64_64x64 { mma: Simt<Fma<c64>, 4, 4>, tile: (64, 64, 8), stages: 2, mainloop: DoubleBuffered }
        [nt] => [Biased<c64>];
    sm75_c64_16x64 { mma: Simt<Fma<c64>, 4, 2>, tile: (16, 64, 8), stages: 2, mainloop: DoubleBuffered }
        [tn] => [Biased<c64>];

    sm75_c32_gemv { matrix_vector: c32, sum: c32 } [any] => [Biased<c32>];
    sm75_c64_gemv { matrix_vector: c64, sum: c64 } [any] => [Biased<c64>];
    sm75_c32_tiny { tiny: c32, sum: c32 } [any] => [Biased<c32>];
    sm75_c64_tiny { tiny: c64, sum: c64 } [any] => [Biased<c64>];
};
