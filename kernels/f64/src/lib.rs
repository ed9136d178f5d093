//! The catalogue's kernels for `f64`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

/// The family's entries. `wgmma` has no `f64`, but Hopper's larger `mma.sync` is twice as fast as Ampere's.
pub const ENTRIES: Entries = entries! {
    sm90_f64_32x32x16_clustered {
        mma: TensorOp<F64M16N8K4, 1, 2>, tile: (32, 32, 16), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_32x32x32_clustered {
        mma: TensorOp<F64M16N8K8, 1, 2>, tile: (32, 32, 32), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_32x64x32_clustered {
        mma: TensorOp<F64M16N8K8, 1, 4>, tile: (32, 64, 32), stages: 3,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_64x32x16_clustered {
        mma: TensorOp<F64M16N8K4, 1, 4>, tile: (64, 32, 16), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_64x64x16_clustered {
        mma: TensorOp<F64M16N8K4, 2, 4>, tile: (64, 64, 16), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_128x64x16_clustered {
        mma: TensorOp<F64M16N8K4, 4, 4>, tile: (128, 64, 16), stages: 4,
        mainloop: Multistage, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_32x32x16_unaligned {
        mma: TensorOp<F64M16N8K4, 1, 2>, tile: (32, 32, 16), stages: 4,
        mainloop: Multistage, unaligned: true, kernel: Clustered
    } [any] => [Biased<f64>];
    sm90_f64_64x64x16_unaligned {
        mma: TensorOp<F64M16N8K4, 2, 4>, tile: (64, 64, 16), stages: 4,
        mainloop: Multistage, unaligned: true, kernel: Clustered
    } [any] => [Biased<f64>];

    sm90_f64_128x128 { mma: TensorOp<F64M16N8K4, 4, 4>, tile: (128, 128, 32), stages: 3, mainloop: Multistage }
        [any] => [Biased<f64>];
    sm90_f64_32x32 { mma: TensorOp<F64M16N8K8, 1, 4>, tile: (32, 32, 16), stages: 3, mainloop: Multistage }
        [any] => [Biased<f64>];
    sm90_f64_16x128 { mma: TensorOp<F64M16N8K8, 1, 4>, tile: (16, 128, 16), stages: 4, mainloop: Multistage }
        [t_any] => [Biased<f64>];

    sm80_f64_128x128 { mma: TensorOp<F64M8N8K4, 8, 4>, tile: (128, 128, 16), stages: 3, mainloop: Multistage }
        [any] => [Biased<f64>];
    sm80_f64_64x64 { mma: TensorOp<F64M8N8K4, 4, 4>, tile: (64, 64, 16), stages: 3, mainloop: Multistage }
        [any] => [Biased<f64>];
    sm80_f64_16x128 { mma: TensorOp<F64M8N8K4, 2, 4>, tile: (16, 128, 16), stages: 4, mainloop: Multistage }
        [t_any] => [Biased<f64>];

    sm75_f64_128x64 { mma: Simt<Fma<f64>, 8, 4>, tile: (128, 64, 8), stages: 2, mainloop: DoubleBuffered }
        [nt] => [Biased<f64>];
    sm75_f64_16x64 { mma: Simt<Fma<f64>, 4, 2>, tile: (16, 64, 16), stages: 2, mainloop: DoubleBuffered }
        [t_any] => [Biased<f64>];

    sm75_f64_gemv { matrix_vector: f64, sum: f64 } [any] => [Biased<f64>];
    sm75_f64_tiny { tiny: f64, sum: f64 } [any] => [Biased<f64>];
};
