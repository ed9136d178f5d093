//! Checking a problem against a kernel, and launching it.

mod description;
mod error;
mod kernel;
mod lines;
mod problem;

pub use description::Description;
pub use error::{Error, Operand};
pub use kernel::GemmKernel;
pub use problem::{MAX_EXTENT, Problem};
