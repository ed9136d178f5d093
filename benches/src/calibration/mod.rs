//! Measuring every kernel on drawn problems, and fitting the cost model to those timings.

pub mod compressed;
pub mod conv;
mod fit;
mod least_squares;
#[cfg(feature = "cuda")]
pub mod measure;
mod model;
mod timings;

pub use self::fit::fit;
pub use self::model::{Model, Problem, Sample, Scope};
pub use self::timings::{FOLDER, file_name, load};
