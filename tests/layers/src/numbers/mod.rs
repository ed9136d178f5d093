//! Kernels that apply `falchion-core`'s conversions, arithmetic and functions to many values.
//!
//! Those that take other instructions on each GPU architecture are declared for every one.

pub mod arithmetic;
pub mod conversion;
pub mod functions;
mod job;

pub use job::{Job, LANES, from_code, to_code};
