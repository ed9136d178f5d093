//! Kernels that apply `falchion-core`'s conversions and arithmetic to many values.
//!
//! Each is declared for every generation of GPU, since each generation takes other instructions.

#![cfg_attr(target_arch = "nvptx64", no_std)]

pub mod arithmetic;
pub mod conversion;
mod job;

pub use job::{Job, LANES, from_code, to_code};
