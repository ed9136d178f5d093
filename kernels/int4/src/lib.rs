//! The catalogue's kernels for `s4` and `u4`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    { mma: TensorOp<S4M16N8K64, 4, 8>, tile: (128, 128, 256), stages: 3, mainloop: Multistage } => {
        sm80_s4_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<U4M16N8K64, 4, 8>, tile: (128, 128, 256), stages: 3, mainloop: Multistage } => {
        sm80_u4_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<S4M8N8K32, 8, 8>, tile: (128, 128, 128), stages: 2, mainloop: DoubleBuffered } => {
        sm75_s4_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<U4M8N8K32, 8, 8>, tile: (128, 128, 128), stages: 2, mainloop: DoubleBuffered } => {
        sm75_u4_s32_tn_128x128: (T, N) => i32;
    }
}

falchion_gemm::interleaved_kernel! {
    /// The kernel for `s4` in interleaved groups of 64.
    #[allow(non_upper_case_globals)]
    pub sm75_s4_s4_interleaved64_128x128;
    mma: TensorOp<S4M8N8K32, 8, 8>, tile: (128, 128, 128), stages: 2, mainloop: DoubleBuffered
}
