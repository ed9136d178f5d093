//! Verifies Falchion's GEMMs, and times them beside cuBLASLt. `falchion profile` is built on it.
//!
//! A [`Profiler`] sets up a [`Contest`] for a [`Problem`]. Contestants enter it, and each is verified
//! as it does. On a GPU they then take turns, since a card's speed swings by more than they differ.
//!
//! ```
//! use std::time::Duration;
//!
//! use falchion::numbers::ElementType;
//! use falchion_profiler::{Contestant, Options, Problem, Profiler};
//!
//! let profiler = Profiler::emulator()?; // or Profiler::cuda(0)?, with the `cuda` feature
//! let problem = Problem::new(ElementType::Bf16, [16, 64, 32]);
//! let mut contest = profiler.contest(problem, Options::default())?;
//! let kernel = contest.enter(Contestant::default())?;
//! assert!(kernel.name.contains("bf16"));
//!
//! if !profiler.device().is_emulator() {
//!     contest.enter_cublas(Duration::from_secs(3))?;
//!     let seconds = contest.time_for(Duration::from_secs(4))?;
//!     println!("{problem}: {:.3} of cuBLASLt's speed", seconds[1] / seconds[0]);
//! }
//! # Ok::<(), falchion_profiler::Error>(())
//! ```
//!
//! The profiler uses the families of kernels that are turned on, by its own features or by those of
//! [`falchion`].

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod spacer;
#[cfg(any(feature = "cuda", target_arch = "nvptx64"))]
mod swiglu;

#[cfg(not(target_arch = "nvptx64"))]
mod arithmetic;
#[cfg(not(target_arch = "nvptx64"))]
pub mod compressed;
#[cfg(not(target_arch = "nvptx64"))]
mod contest;
#[cfg(not(target_arch = "nvptx64"))]
mod contestant;
#[cfg(not(target_arch = "nvptx64"))]
pub mod conv;
#[cfg(not(target_arch = "nvptx64"))]
mod cublas_choice;
#[cfg(all(not(target_arch = "nvptx64"), any(feature = "cuda", test)))]
mod cublas_search;
#[cfg(not(target_arch = "nvptx64"))]
mod draw;
#[cfg(not(target_arch = "nvptx64"))]
mod error;
#[cfg(not(target_arch = "nvptx64"))]
mod fill;
#[cfg(not(target_arch = "nvptx64"))]
#[cfg_attr(not(feature = "cuda"), path = "no_gpu.rs")]
mod gpu;
#[cfg(not(target_arch = "nvptx64"))]
mod operands;
#[cfg(not(target_arch = "nvptx64"))]
mod options;
#[cfg(not(target_arch = "nvptx64"))]
mod problem;
#[cfg(not(target_arch = "nvptx64"))]
mod profiler;
#[cfg(not(target_arch = "nvptx64"))]
mod rotation;
#[cfg(not(target_arch = "nvptx64"))]
mod rounds;
#[cfg(not(target_arch = "nvptx64"))]
mod sets;
#[cfg(not(target_arch = "nvptx64"))]
mod suite;
#[cfg(not(target_arch = "nvptx64"))]
mod values;
#[cfg(not(target_arch = "nvptx64"))]
mod vectors;

pub use falchion;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    contest::Contest,
    contestant::Contestant,
    cublas_choice::CublasChoice,
    error::Error,
    options::{Options, Rotation, Verification},
    problem::{Epilogue, Problem},
    profiler::Profiler,
    suite::{Row, Suite},
};

/// Parts that Falchion's own program and benchmarks share. They may change in any release.
#[doc(hidden)]
#[cfg(not(target_arch = "nvptx64"))]
pub mod internal {
    pub use crate::arithmetic::with_arithmetic_of;
    pub use crate::draw::{GROUPS, Group, Sizes, draw};
    #[cfg(feature = "cuda")]
    pub use crate::gpu::{Graph, Peer, Survey};
    pub use crate::problem::input_types;
    pub use crate::rounds::median;
    pub use crate::vectors::VectorAddresses;
}
