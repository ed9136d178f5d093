//! Verifying and timing products with quantised, sparse or block-scaled weights, and layers of experts.
//!
//! ```no_run
//! use falchion_profiler::Profiler;
//! use falchion_profiler::compressed::{Problem, Trial};
//!
//! let profiler = Profiler::cuda(0)?;
//! let mut trial = Trial::new(&profiler, Problem::new("int4_g128".parse()?, [16, 4096, 4096]), 1)?;
//! let choice = trial.choice()?;
//! trial.verify(choice)?;
//! println!("{}: {:.1} µs", choice.0.description().name, 1e6 * trial.time(choice)?);
//! # Ok::<(), falchion_profiler::Error>(())
//! ```

mod checkpoint;
mod matrix;
mod moe;
mod operands;
mod problem;
mod reference;
mod trial;
mod weights;

pub use self::moe::{MoeProblem, MoeTrial};
pub use self::problem::{Gate, Members, Problem};
pub use self::trial::{Choice, Trial};
pub use self::weights::Weights;
