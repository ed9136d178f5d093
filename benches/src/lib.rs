//! The parts of the GEMM benchmark. `docs/performance.md` gives its method and its results.

#![cfg_attr(target_arch = "nvptx64", no_std)]

#[cfg(all(feature = "cuda", not(target_arch = "nvptx64")))]
mod contest;
#[cfg(all(feature = "cuda", not(target_arch = "nvptx64")))]
mod cublas;
#[cfg(all(feature = "cuda", not(target_arch = "nvptx64")))]
mod graph;
#[cfg(not(target_arch = "nvptx64"))]
pub mod suite;
pub mod swiglu;
#[cfg(all(feature = "cuda", not(target_arch = "nvptx64")))]
mod vectors;

#[cfg(all(feature = "cuda", not(target_arch = "nvptx64")))]
pub use {
    contest::{Contest, Operands},
    cublas::Peer,
    graph::Graph,
    vectors::Vectors,
};

/// The middle of some samples.
#[cfg(not(target_arch = "nvptx64"))]
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Whether the command line has no filter, or one that `name` holds.
#[cfg(not(target_arch = "nvptx64"))]
pub fn is_selected(name: &str) -> bool {
    let mut arguments = std::env::args().skip(1);
    arguments
        .find(|argument| !argument.starts_with('-'))
        .is_none_or(|filter| name.contains(&filter))
}
