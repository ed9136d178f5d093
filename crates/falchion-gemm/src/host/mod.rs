//! Checking a problem against a kernel, and launching it.

mod checks;
mod copies;
mod cost;
mod description;
mod error;
mod extras;
mod kernel;
mod layer;
mod matrix;
mod plan;
mod prepare;
mod problem;
mod scalar;
mod signature;
mod split;

pub use copies::load_repacking;
pub(crate) use cost::band_rows;
pub(crate) use description::exact_terms;
pub use description::{Description, Kind, OutputKind};
pub use error::{Error, Operand};
pub use kernel::GemmKernel;
pub use matrix::{RawMatrix, VECTOR_BYTES};
pub use plan::Plan;
pub use prepare::describe;
pub(crate) use problem::MAX_TILES;
pub use problem::{BatchStrides, MAX_BATCHES, MAX_EXTENT, Math, Problem};
pub use scalar::Scalar;
pub use signature::Signature;
pub use split::Split;
