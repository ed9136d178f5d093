//! GPU instructions as Rust functions, and [`kernel!`], which makes a function launchable.
//!
//! Each function holds the instruction's PTX beside its meaning on the emulator, so one source runs
//! on both. Called on the host outside a launch, most of them panic.
//!
//! # What is unsafe
//!
//! Shared memory is reached only by copying plain data in and out, so a race on it or a misused
//! barrier gives a wrong value, a hang or a failed launch, and the emulator reports it. Those
//! functions are safe. Following a pointer into global memory is not, nor is letting the tensor
//! cores write registers after a borrow has ended. A TMA copy stays inside its tensor map, which is a
//! parameter that the unsafe launch vouches for.

#![cfg_attr(target_arch = "nvptx64", no_std)]

#[macro_use]
mod instruction;

#[cfg(not(target_arch = "nvptx64"))]
mod accumulate;
pub mod async_copy;
pub mod atomic;
pub mod bits;
pub mod cluster;
pub mod constant;
pub mod dependent;
pub mod dot;
pub mod global;
mod kernel;
pub mod matrix;
pub mod mbarrier;
pub mod mma;
pub mod shared;
pub mod sibling;
#[cfg(not(target_arch = "nvptx64"))]
mod sparsity;
pub mod thread;
pub mod tma;
pub mod warp;
pub mod warpgroup;
pub mod wgmma;

pub use falchion_core as numbers;
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub use falchion_embed::ptx_index;
#[cfg(not(target_arch = "nvptx64"))]
pub use falchion_runtime as runtime;
#[cfg(not(target_arch = "nvptx64"))]
pub use kernel::Kernel;
#[doc(hidden)]
pub use kernel::short;
pub use kernel::{Arch, Resources};
