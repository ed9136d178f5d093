//! Kernels made of tile iterators, for their tests and their benchmark.

#[cfg(not(target_arch = "nvptx64"))]
mod launch;
pub mod staging;
pub mod transpose;

#[cfg(not(target_arch = "nvptx64"))]
pub use launch::transpose;
