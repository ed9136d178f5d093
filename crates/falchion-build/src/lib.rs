//! Compiles the kernels of a crate from Rust to PTX, with the compiler that builds the host code.
//!
//! A crate that declares kernels with `falchion_arch::kernel!` needs a feature named `cuda` and
//! this `build.rs`:
//!
//! ```no_run
//! falchion_build::compile_kernels();
//! ```
//!
//! The compilation needs `rust-src` and no CUDA toolkit. It never downloads a toolchain component:
//! if the source is missing, the error gives the command to run.

mod compiler;
mod convergence;
mod error;
mod kernel_crate;
mod ptx;
mod script;
mod sysroot;

pub use compiler::{Compiler, Target};
pub use error::Error;
pub use kernel_crate::{Compiled, KernelCrate};
pub use ptx::Module;
pub use script::compile_kernels;
pub use sysroot::Sysroot;
