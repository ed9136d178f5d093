//! Plans and operations, on the emulator or a GPU.

mod allocation;
mod blas;
mod compressed;
mod conv;
mod experts;
mod fused_linear;
#[cfg(feature = "cudarc-0-19")]
mod graph;
mod invariance;
mod manifest;
mod matrices;
mod operations;
mod planned_batches;
mod plans;
mod refusals;
mod shapes;
mod stacked;
