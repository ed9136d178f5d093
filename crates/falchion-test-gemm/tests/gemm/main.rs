//! The GEMM against the reference, on the emulator or on a GPU.

mod call;
mod case;
#[cfg(any(feature = "cust", feature = "cudarc-0-19"))]
mod foreign;
mod kernels;
mod refusals;
