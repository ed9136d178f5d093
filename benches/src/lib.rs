//! The parts of the GEMM benchmark. `docs/performance.md` gives its method and its results.

#[cfg(feature = "cuda")]
mod contest;
#[cfg(feature = "cuda")]
mod cublas;
#[cfg(feature = "cuda")]
mod graph;
pub mod suite;

#[cfg(feature = "cuda")]
pub use {
    contest::{Contest, Operands},
    cublas::Peer,
    graph::Graph,
};

/// The middle of some samples.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Whether the command line has no filter, or one that `name` holds.
pub fn is_selected(name: &str) -> bool {
    let mut arguments = std::env::args().skip(1);
    arguments
        .find(|argument| !argument.starts_with('-'))
        .is_none_or(|filter| name.contains(&filter))
}
