//! A CPU machine that runs GPU kernels and explains their races.
//!
//! Every GPU thread is a coroutine that runs the kernel's own source, compiled natively. The
//! threads of one cluster share a CPU thread, and clusters run in parallel.
//!
//! This crate is the machine: threads, memories, barriers, and the order that synchronisation puts
//! on accesses. `falchion-arch` builds the meaning of each instruction from it, and most programs
//! reach it only through `Device::emulator`. Its functions panic outside a [`Launch`].
//!
//! ```
//! use falchion_emulator::{FaultKind, Launch, shared, thread};
//!
//! let racy = || shared::write(shared::BASE, &[thread::position().thread[0] as u8]);
//! let fault = Launch::new([1, 1, 1], [32, 1, 1]).shared_bytes(16).run(&racy).unwrap_err();
//! assert_eq!(fault.kind(), FaultKind::Race);
//! ```

mod banks;
#[doc(hidden)]
pub mod barrier;
mod clock;
#[doc(hidden)]
pub mod collective;
mod explain;
mod fault;
#[doc(hidden)]
pub mod global;
mod launch;
mod machine;
#[doc(hidden)]
pub mod mbarrier;
#[doc(hidden)]
pub mod mutation;
#[doc(hidden)]
pub mod queue;
mod report;
mod scheduler;
mod shadow;
pub mod shared;
mod tensor_map;
pub mod thread;
mod user_code;
mod workers;

pub use banks::{BankConflicts, BankCounter};
pub use fault::{Fault, FaultKind, Site};
pub use launch::Launch;
#[doc(hidden)]
pub use {
    report::{Report, fail_at},
    tensor_map::{Im2colMap, TensorMap},
};
