//! The catalogue's kernels for `i8` and `u8`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<i8, N>>;
type Ampere = OrSibling<S8M16N8K32>;
type Turing = OrSibling<S8M8N8K16>;

/// The family's entries.
pub const ENTRIES: Entries = Entries::Many(&[
    hopper! {
        sm90_int8, Hopper;
        [largest, ping_pong, square, three_quarters, small, between, closer, narrow] => [Linear<i32>];
        [largest, small] => [Linear<Byte>, Layer<Half>, Layer<f32>, Gated<Half>, Gated<f32>];
    },
    entries! {
        sm80_int8_128x128 { mma: TensorOp<Ampere, 4, 8>, tile: (128, 128, 128), stages: 3, mainloop: Multistage }
            [tn] => [Linear<i32>, Linear<Byte>, Layer<Half>];
        sm80_int8_64x64 { mma: TensorOp<Ampere, 2, 4>, tile: (64, 64, 128), stages: 3, mainloop: Multistage }
            [tn] => [Linear<i32>, Linear<Byte>, Layer<Half>];
        sm80_int8_16x128 { mma: TensorOp<Ampere, 1, 4>, tile: (16, 128, 128), stages: 4, mainloop: Multistage }
            [tn] => [Linear<i32>, Linear<Byte>, Layer<Half>];

        sm75_int8_128x128 { mma: TensorOp<Turing, 8, 4>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered }
            [tn] => [Linear<i32>, Linear<Byte>];
        sm75_int8_32x128 { mma: TensorOp<Turing, 4, 4>, tile: (32, 128, 64), stages: 2, mainloop: DoubleBuffered }
            [tn] => [Linear<i32>, Linear<Byte>];

        sm75_s8_gemv { matrix_vector: i8, sum: i32 } [any] => [Linear<i32>];
        sm75_u8_gemv { matrix_vector: u8, sum: i32 } [any] => [Linear<i32>];
        sm75_s8_tiny { tiny: i8, sum: i32 } [any] => [Linear<i32>];
        sm75_u8_tiny { tiny: u8, sum: i32 } [any] => [Linear<i32>];
    },
]);

falchion_gemm::interleaved_kernel! {
    /// The kernel for `i8` in interleaved groups of 32.
    #[allow(non_upper_case_globals)]
    pub sm75_s8_s8_interleaved32_128x128;
    mma: TensorOp<S8M8N8K16, 8, 8>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered
}
