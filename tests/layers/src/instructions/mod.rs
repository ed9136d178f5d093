//! The kernels that the tests of instructions and of the runtime launch.

pub mod async_copy;
pub mod barriers;
pub mod constants;
pub mod convergence;
pub mod handover;
pub mod hold;
pub mod mbarriers;
pub mod memory;
pub mod mma;
pub mod ported;
pub mod registers;
pub mod slow;
pub mod sparse;
pub mod tma;
pub mod warp;
pub mod wgmma;
mod words;

pub use words::{Transfer, Words};
