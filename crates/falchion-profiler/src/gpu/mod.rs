//! All that calls the driver or cuBLASLt.

mod cublas;
mod cublas_api;
mod cublas_matmul;
mod cublas_types;
mod graph;
mod survey;

use std::io::{self, Write};
use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError};

pub use self::cublas::Peer;
pub use self::graph::Graph;
pub use self::survey::Survey;
use crate::error::{Error, Result};

/// A GPU's primary context, which cuBLASLt and the graphs need to be the thread's current one.
#[derive(Clone, Debug)]
pub struct Context(Arc<CudaContext>);

impl Context {
    /// The driver must be there, as it is once a `Device` has been opened.
    pub fn new(ordinal: u32) -> Result<Self> {
        Ok(Self(CudaContext::new(ordinal as usize)?))
    }

    pub fn make_current(&self) -> Result<()> {
        Ok(self.0.bind_to_thread()?)
    }
}

#[doc(hidden)]
impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Cuda(format!("the driver failed: {error}"))
    }
}

/// Prints on standard error a failure to release something, which a destructor cannot return.
fn report(released: Result<(), impl Into<Error>>) {
    if let Err(error) = released {
        // With standard error closed, there is nowhere left to say it.
        let _ = writeln!(io::stderr(), "warning: while cleaning up, {}", error.into());
    }
}
