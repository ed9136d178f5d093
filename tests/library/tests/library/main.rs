//! Plans and operations, on the emulator or a GPU.

mod allocation;
#[cfg(feature = "cudarc-0-19")]
mod graph;
mod layers;
mod manifest;
mod matrices;
mod operations;
mod plans;
mod refusals;
