//! The catalogue's kernels for single bits. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    { mma: TensorOp<AndM16N8K256, 4, 8>, tile: (128, 128, 1024), stages: 3, mainloop: Multistage } => {
        sm80_b1_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<XorM16N8K256, 4, 8>, tile: (128, 128, 1024), stages: 3, mainloop: Multistage } => {
        sm80_b1_s32_tn_128x128_xor: (T, N) => i32;
    }
    { mma: TensorOp<XorM8N8K128, 8, 8>, tile: (128, 128, 512), stages: 2, mainloop: DoubleBuffered } => {
        sm75_b1_s32_tn_128x128_xor: (T, N) => i32;
    }
}
