//! The harness of the fault tests and of `cargo xtask fuzz`.
//!
//! A [`Case`] is a problem as plain data, with its types as run-time values. Checking one compares every
//! element of every batch with the reference. Whatever must not be read holds NaN, the workspace
//! is dirty, and there are canaries around it and around D.
//!
//! # Faults that do not compile
//!
//! D cannot overlap A:
//!
//! ```compile_fail,E0502
//! # use falchion::{DeviceMatrix, Handle, Stream};
//! fn square(handle: &Handle, x: &mut DeviceMatrix<f32>, stream: &Stream) {
//!     handle.gemm(x.view(), x.view(), x.view_mut()).run(stream).unwrap();
//! }
//! ```

mod case;
pub mod families;
mod fill;
mod launch;
mod matrix;
mod memory;
mod operands;
mod place;
pub mod random;
mod verify;
mod watchdog;

pub use case::{Batches, Case, Entries, Layer, Runner, Source};
pub use fill::Fill;
pub use launch::Launch;
pub use matrix::Matrix;
pub use memory::Memory;
pub use operands::Operands;
pub use place::{Ld, Spacing, Storage};
pub use watchdog::Watchdog;
