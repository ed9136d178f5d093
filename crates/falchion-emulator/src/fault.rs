//! What the machine reports when a kernel breaks a rule.

use std::backtrace::Backtrace;
use std::fmt;
use std::panic::Location;

/// A place in a kernel's source.
pub type Site = &'static Location<'static>;

/// The rule that a kernel broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside shared memory, or outside every live buffer.
    OutOfBounds,
    /// An address that is not a multiple of what the instruction needs.
    Misaligned,
    /// Two accesses to the same bytes, one of them a write, that nothing orders.
    Race,
    /// An asynchronous unit reads what a thread wrote without a proxy fence.
    MissingProxyFence,
    /// Threads that must execute an instruction together reached different ones.
    Divergence,
    /// Every thread that is still alive waits.
    Deadlock,
    /// An instruction used against its contract.
    InvalidUse,
    /// The kernel panicked.
    Panic,
    /// The host could not give every thread a stack.
    OutOfMemory,
    /// The host asked the launch to stop. The kernel broke no rule.
    Interrupted,
}

/// A broken rule. Its text gives the likely cause, the threads and source lines involved, and a cure.
#[derive(Debug)]
pub struct Fault {
    kind: FaultKind,
    message: String,
    backtrace: Box<Backtrace>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: String) -> Self {
        Self::with_backtrace(kind, message, Backtrace::capture())
    }

    pub(crate) fn with_backtrace(kind: FaultKind, message: String, backtrace: Backtrace) -> Self {
        Self { kind, message, backtrace: Box::new(backtrace) }
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(FaultKind::Interrupted, "the launch was interrupted".to_owned())
    }

    /// The rule that was broken.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The faulting thread's stack, if `RUST_BACKTRACE` was set.
    pub fn backtrace(&self) -> &Backtrace {
        &self.backtrace
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
