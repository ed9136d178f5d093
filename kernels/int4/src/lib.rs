//! The catalogue's kernels for `s4` and `u4`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

type Ampere = OrSibling<S4M16N8K64>;
type Turing = OrSibling<S4M8N8K32>;

/// The family's entries. Blackwell has no such instruction, and its substitute needs the registers that a
/// narrow warp tile leaves.
pub const ENTRIES: Entries = entries! {
    sm80_int4_128x128 { mma: TensorOp<Ampere, 4, 4>, tile: (128, 128, 256), stages: 3, mainloop: Multistage }
        [tn] => [Linear<i32>];
    sm80_int4_16x128 { mma: TensorOp<Ampere, 1, 4>, tile: (16, 128, 256), stages: 4, mainloop: Multistage }
        [tn] => [Linear<i32>];
    sm75_int4_128x128 { mma: TensorOp<Turing, 8, 8>, tile: (128, 128, 128), stages: 2, mainloop: DoubleBuffered }
        [tn] => [Linear<i32>];
    sm75_int4_32x128 { mma: TensorOp<Turing, 4, 4>, tile: (32, 128, 128), stages: 2, mainloop: DoubleBuffered }
        [tn] => [Linear<i32>];
};

falchion_gemm::interleaved_kernel! {
    /// The kernel for `s4` in interleaved groups of 64.
    #[allow(non_upper_case_globals)]
    pub sm75_s4_s4_interleaved64_128x128;
    mma: TensorOp<S4M8N8K32, 8, 8>, tile: (128, 128, 128), stages: 2, mainloop: DoubleBuffered
}
