//! What the threads of a block do together: move tiles, and run a GEMM's loop over K.
//!
//! | Module | Holds |
//! |---|---|
//! | [`thread_map`] | Which thread moves which part of a tile |
//! | [`tile_iterator`] | A thread's walk over its part, tile after tile |
//! | [`pipeline`] | A ring of shared-memory stages between a producer and its consumers |
//! | [`mainloop`] | Turing's and Ampere's loops over K, which know nothing of the output |
//! | [`tma_mainloop`] | Hopper's loop over K, which is made of the parts that a [`Collective`] names |
//! | [`load`] | The parts that bring an operand's k-tile into a stage |
//! | [`mma`] | The parts that multiply a stage |
//! | [`scheduler`] | Which tiles there are, and which block computes which tile or piece of one |
//! | [`specialized`] | The skeleton of a Hopper kernel, and rings and stores of tiles for kernels that are no GEMM |

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod config;
pub mod load;
pub mod mainloop;
pub mod mma;
pub mod pipeline;
pub mod scheduler;
pub mod specialized;
pub mod thread_map;
pub mod tile_iterator;
pub mod tma_mainloop;

pub use config::{Collective, GemmConfig, TileA, TileB};
pub use {
    falchion_arch as arch, falchion_core as numbers, falchion_layout as layout,
    falchion_packed as packed, falchion_warp as warp,
};
