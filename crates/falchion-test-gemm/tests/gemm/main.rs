//! The GEMM against the reference, on the emulator or on a GPU.

mod batches;
mod call;
mod case;
mod choice;
#[cfg(any(feature = "cust", feature = "cudarc-0-19"))]
mod foreign;
mod groups;
mod kernels;
mod place;
mod precision;
mod refusals;
mod split;
mod types;
