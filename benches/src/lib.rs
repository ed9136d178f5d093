//! The parts of the GEMM benchmark. `docs/performance.md` gives its method and its results.

#[cfg(feature = "cuda")]
mod contest;
#[cfg(feature = "cuda")]
mod cublas;
#[cfg(feature = "cuda")]
mod graph;
pub mod suite;

#[cfg(feature = "cuda")]
pub use contest::{Contest, Operands};

/// The middle of some samples.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
