//! The catalogue's kernels for `i8` and `u8`. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_gemm::table::*;

kernel_table! {
    { mma: Wgmma<i8, 256>, tile: (128, 256, 128), stages: 4, cluster: (2, 1) } => {
        sm90_s8_s32_tn_128x256: (T, N) => i32;
        sm90_s8_s8_tn_128x256: (T, N) => i8;
        sm90_s8_bf16_tn_128x256_layer: (T, N) => bf16, LinearLayer;
    }
    { mma: Wgmma<u8, 256>, tile: (128, 256, 128), stages: 4, cluster: (2, 1) } => {
        sm90_u8_s32_tn_128x256: (T, N) => i32;
        sm90_u8_u8_tn_128x256: (T, N) => u8;
    }
    { mma: Wgmma<i8, 256, u8>, tile: (128, 256, 128), stages: 4, cluster: (2, 1) } => {
        sm90_s8u8_s32_tn_128x256: (T, N) => i32;
    }
    { mma: Wgmma<u8, 256, i8>, tile: (128, 256, 128), stages: 4, cluster: (2, 1) } => {
        sm90_u8s8_s32_tn_128x256: (T, N) => i32;
    }
    { mma: TensorOp<S8M16N8K32, 4, 8>, tile: (128, 128, 128), stages: 3, mainloop: Multistage } => {
        sm80_s8_s32_tn_128x128: (T, N) => i32;
        sm80_s8_s8_tn_128x128: (T, N) => i8;
        sm80_s8_bf16_tn_128x128_layer: (T, N) => bf16, LinearLayer;
    }
    { mma: TensorOp<U8M16N8K32, 4, 8>, tile: (128, 128, 128), stages: 3, mainloop: Multistage } => {
        sm80_u8_s32_tn_128x128: (T, N) => i32;
        sm80_u8_u8_tn_128x128: (T, N) => u8;
    }
    { mma: TensorOp<S8U8M16N8K32, 4, 8>, tile: (128, 128, 128), stages: 3, mainloop: Multistage } => {
        sm80_s8u8_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<U8S8M16N8K32, 4, 8>, tile: (128, 128, 128), stages: 3, mainloop: Multistage } => {
        sm80_u8s8_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<S8M8N8K16, 8, 4>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered } => {
        sm75_s8_s32_tn_128x128: (T, N) => i32;
        sm75_s8_s8_tn_128x128: (T, N) => i8;
    }
    { mma: TensorOp<U8M8N8K16, 8, 4>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered } => {
        sm75_u8_s32_tn_128x128: (T, N) => i32;
        sm75_u8_u8_tn_128x128: (T, N) => u8;
    }
    { mma: TensorOp<S8U8M8N8K16, 8, 4>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered } => {
        sm75_s8u8_s32_tn_128x128: (T, N) => i32;
    }
    { mma: TensorOp<U8S8M8N8K16, 8, 4>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered } => {
        sm75_u8s8_s32_tn_128x128: (T, N) => i32;
    }
    { matrix_vector: i8, sum: i32 } => {
        sm75_s8_s32_gemv: any => i32;
    }
    { tiny: i8, sum: i32 } => {
        sm75_s8_s32_tiny: any => i32;
    }
    { matrix_vector: u8, sum: i32 } => {
        sm75_u8_s32_gemv: any => i32;
    }
    { tiny: u8, sum: i32 } => {
        sm75_u8_s32_tiny: any => i32;
    }
}

falchion_gemm::interleaved_kernel! {
    /// The kernel for `i8` in interleaved groups of 32.
    #[allow(non_upper_case_globals)]
    pub sm75_s8_s8_interleaved32_128x128;
    mma: TensorOp<S8M8N8K16, 8, 8>, tile: (128, 128, 64), stages: 2, mainloop: DoubleBuffered
}
