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
//!
//! Device code is compiled from the same dependencies as host code: it takes the lock file, patches
//! and configuration of the workspace being built, and the build fails where it cannot.

mod compiler;
mod convergence;
mod error;
mod invocation;
mod kernel_crate;
mod lock_file;
mod manifest;
mod ptx;
mod script;
mod shim;
mod sysroot;
mod workspace;

pub use compiler::{Compiler, Target};
pub use error::Error;
pub use kernel_crate::{Compiled, KernelCrate};
pub use ptx::Module;
pub use script::compile_kernels;
pub use sysroot::Sysroot;
