//! Checking a problem against a kernel, and launching it.

mod description;
mod error;
mod kernel;
mod matrix;
mod plan;
mod prepare;
mod problem;
mod scalar;

pub use description::{Description, Kind};
pub use error::{Error, Operand};
pub use kernel::GemmKernel;
pub use plan::Plan;
pub(crate) use prepare::BAND_ROWS;
pub use problem::{MAX_EXTENT, Math, Problem};
pub use scalar::Scalar;
