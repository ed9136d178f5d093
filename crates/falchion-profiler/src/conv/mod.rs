//! Verifying and timing convolutions.
//!
//! ```no_run
//! use falchion_profiler::Profiler;
//! use falchion_profiler::conv::Trial;
//!
//! let profiler = Profiler::cuda(0)?;
//! let mut trial = Trial::new(&profiler, "fprop,bf16,128,64,64,56x56,3x3,1,1,1,1".parse()?, 1)?;
//! let plan = trial.plans(None)?[0];
//! trial.verify(&plan)?;
//! println!("{:?}: {:.1} µs", plan.kernel(), 1e6 * trial.time(&plan)?);
//! # Ok::<(), falchion_profiler::Error>(())
//! ```

mod problem;
mod tensor;
mod trial;

pub use self::problem::{Axis, Problem};
pub use self::trial::Trial;
