//! The catalogue's kernels that serve both `f16` and `bf16`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<f16, N>>;
type Ampere = OrSibling<F16F32M16N8K16>;

/// The family's entries.
pub const ENTRIES: Entries = Entries::Many(&[
    hopper! {
        sm90_half, Hopper;
        [largest, ping_pong, small, between, batched, streaming, fine] => [Linear<Half>];
        [largest, small] => [Linear<f32>];
        [largest] => [Gated<Half>];
        [ping_pong, small] => [Layer<Half>, Layer<f32>, Gated<Half>, Gated<f32>];
        [batched] => [Layer<Half>];
        [streaming] => [Gated<Half>];
    },
    entries! {
        sm80_half_128x128 { mma: TensorOp<Ampere, 4, 8>, tile: (128, 128, 64), stages: 3, mainloop: Multistage }
            [tn, tt, nn, nt] => [Linear<Half>, Linear<f32>],
            [tn] => [Layer<Half>, Layer<f32>, Gated<Half>, Gated<f32>];
        sm80_half_64x64 { mma: TensorOp<Ampere, 2, 4>, tile: (64, 64, 64), stages: 3, mainloop: Multistage }
            [tn, tt, nn, nt] => [Linear<Half>],
            [tn] => [Layer<Half>, Layer<f32>, Gated<Half>, Gated<f32>];
        sm80_half_16x128 { mma: TensorOp<Ampere, 1, 4>, tile: (16, 128, 64), stages: 4, mainloop: Multistage }
            [tn, tt] => [Linear<Half>, Linear<f32>],
            [tn] => [Layer<Half>, Layer<f32>, Gated<Half>, Gated<f32>];
    },
]);
