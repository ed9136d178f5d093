//! Kernels that apply `falchion-core`'s conversions, arithmetic and functions to many values.
//!
//! Those that take other instructions on each generation of GPU are declared for every one.

#![cfg_attr(target_arch = "nvptx64", no_std)]

pub mod arithmetic;
pub mod conversion;
pub mod functions;
mod job;

pub use job::{Job, LANES, from_code, to_code};
