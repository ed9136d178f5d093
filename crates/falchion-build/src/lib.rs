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
//! If ptxas is installed all the same, the build warns of kernels that spill registers, have a stack frame or have
//! their `wgmma` serialised.
//!
//! Device code is compiled from the same dependencies as host code: it takes the lock file, patches
//! and configuration of the workspace being built, and the build fails where it cannot.
//!
//! Falchion's own packages bring their PTX with them, and are compiled only if a layer is patched.

mod compiler;
mod config;
mod convergence;
mod embed;
mod error;
mod host;
mod instructions;
mod invocation;
mod kernel_crate;
mod lane;
mod linked;
mod lock_file;
mod manifest;
mod origin;
mod out_dir;
mod packaged;
mod ptx;
mod report;
mod script;
mod shim;
mod symbols;
mod sysroot;
mod warnings;
mod workspace;
#[cfg(unix)]
mod wrapper;

pub use script::compile_kernels;

/// What Falchion's own `cargo xtask` needs to check and package kernels, and `kernel!` to embed them.
#[doc(hidden)]
pub mod internal {
    pub use crate::compiler::{Compiler, Target};
    pub use crate::embed::{Embedding, embed};
    pub use crate::error::Error;
    pub use crate::kernel_crate::{Compiled, KernelCrate};
    pub use crate::ptx::Module;
    pub use crate::report::Report;
    pub use crate::sysroot::Sysroot;
}
