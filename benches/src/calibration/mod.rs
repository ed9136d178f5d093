//! Measuring every kernel on drawn problems, and fitting the cost model to those timings.

mod fit;
mod least_squares;
#[cfg(feature = "cuda")]
pub mod measure;
mod model;
mod timings;

pub use self::fit::fit;
pub use self::model::{Model, Problem, Sample};
pub use self::timings::{FOLDER, load};
