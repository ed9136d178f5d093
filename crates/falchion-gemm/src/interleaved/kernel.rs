//! The host's handle to an interleaved kernel.

use std::fmt;
use std::marker::PhantomData;

use falchion_epilogue::Interleaved;
use falchion_runtime::{Device, Stream};

use super::InterleavedProblem;
use crate::{Description, Error, GemmKernel};

/// A kernel whose A, C and D hold `T`, and whose B holds `B`.
/// [`interleaved_kernel!`](crate::interleaved_kernel) declares one.
pub struct InterleavedKernel<T: Interleaved, B = T> {
    kernel: &'static GemmKernel,
    elements: PhantomData<(T, B)>,
}

impl<T: Interleaved, B: Interleaved> InterleavedKernel<T, B> {
    #[doc(hidden)]
    pub const fn new(kernel: &'static GemmKernel) -> Self {
        Self { kernel, elements: PhantomData }
    }

    /// What the kernel was built from.
    pub const fn description(&self) -> &Description {
        self.kernel.description()
    }

    /// Says why the kernel cannot run on `device`, if it cannot.
    pub fn check(&self, device: &Device) -> Result<(), Error> {
        self.kernel.check(device)
    }

    /// Checks `problem` and queues it on `stream`, without allocating or waiting.
    pub fn run(&self, problem: InterleavedProblem<'_, T, B>, stream: &Stream) -> Result<(), Error> {
        self.kernel.run(problem.0, stream).map(drop)
    }
}

impl<T: Interleaved, B> fmt::Debug for InterleavedKernel<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}
