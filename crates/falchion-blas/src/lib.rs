//! BLAS's calling convention: column-major matrices, options as numbers, and errors that name an argument.
//!
//! `falchion-c` and `falchion-fortran` export its [routines](for_each_routine). Rust programs call [`falchion::Blas`] instead.

mod arguments;
mod call;
mod device;
mod routine;

pub use arguments::{Arguments, BadArgument};
pub use call::{Call, Factors, Matrix};
pub use device::open_handle;
pub use routine::Routine;
