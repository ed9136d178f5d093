//! All that calls the driver or cuBLASLt.

mod cublas;
mod cublas_types;
mod graph;

use std::sync::Arc;

use cudarc::cublaslt::result::CublasError;
use cudarc::driver::{CudaContext, DriverError};

pub use self::cublas::Peer;
pub use self::graph::Graph;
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

#[doc(hidden)]
impl From<CublasError> for Error {
    fn from(CublasError(status): CublasError) -> Self {
        Self::Cuda(format!("cuBLASLt failed with {status:?}"))
    }
}
