//! The catalogue: the GEMM kernels that Falchion ships.
//!
//! A name gives the generation, the input and output types, the orders of A and B in BLAS letters
//! (`t` is row-major, `n` column-major) and the tile.

#![cfg_attr(target_arch = "nvptx64", no_std)]

#[macro_use]
mod table;

use falchion_core::{bf16, f16};
use falchion_layout::{ColumnMajor as N, RowMajor as T};
#[cfg(not(target_arch = "nvptx64"))]
pub use table::Entry;

catalogue! {
    // The largest tile whose sums fit the registers, with as many stages as fit beside it.
    tile: (128, 256, 64), stages: 4, cluster: (2, 1) {
        sm90_bf16_bf16_tn_128x256: bf16 => bf16, (T, N);
        sm90_bf16_bf16_tt_128x256: bf16 => bf16, (T, T);
        sm90_bf16_bf16_nn_128x256: bf16 => bf16, (N, N);
        sm90_bf16_bf16_nt_128x256: bf16 => bf16, (N, T);
        sm90_bf16_f32_tn_128x256: bf16 => f32, (T, N);
        sm90_bf16_f32_tt_128x256: bf16 => f32, (T, T);
        sm90_bf16_f32_nn_128x256: bf16 => f32, (N, N);
        sm90_bf16_f32_nt_128x256: bf16 => f32, (N, T);
        sm90_bf16_f16_tn_128x256: bf16 => f16, (T, N);
        sm90_bf16_f16_tt_128x256: bf16 => f16, (T, T);
        sm90_bf16_f16_nn_128x256: bf16 => f16, (N, N);
        sm90_bf16_f16_nt_128x256: bf16 => f16, (N, T);
        sm90_f16_f16_tn_128x256: f16 => f16, (T, N);
        sm90_f16_f16_tt_128x256: f16 => f16, (T, T);
        sm90_f16_f16_nn_128x256: f16 => f16, (N, N);
        sm90_f16_f16_nt_128x256: f16 => f16, (N, T);
        sm90_f16_f32_tn_128x256: f16 => f32, (T, N);
        sm90_f16_f32_tt_128x256: f16 => f32, (T, T);
        sm90_f16_f32_nn_128x256: f16 => f32, (N, N);
        sm90_f16_f32_nt_128x256: f16 => f32, (N, T);
        sm90_f16_bf16_tn_128x256: f16 => bf16, (T, N);
        sm90_f16_bf16_tt_128x256: f16 => bf16, (T, T);
        sm90_f16_bf16_nn_128x256: f16 => bf16, (N, N);
        sm90_f16_bf16_nt_128x256: f16 => bf16, (N, T);
    }
}
