//! Errors that arise in a destructor, where nobody can be handed them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};

/// `CUDA_ERROR_DEINITIALIZED`: the process is exiting, and the driver has released everything itself.
const DRIVER_IS_GONE: u32 = 4;

/// The first such error of a device. Its next launch, allocation or wait returns it.
#[derive(Debug, Default)]
pub(crate) struct LateError {
    is_set: AtomicBool,
    error: Mutex<Option<Error>>,
}

impl LateError {
    pub fn keep(&self, result: Result<()>) {
        if let Err(error) = result {
            self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            self.is_set.store(true, Relaxed);
        }
    }

    pub fn take(&self) -> Result<()> {
        if !self.is_set.load(Relaxed) {
            return Ok(());
        }
        self.is_set.store(false, Relaxed);
        self.error.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

impl Drop for LateError {
    fn drop(&mut self) {
        print(self.take());
    }
}

/// Reports an error on standard error, when the device that could have returned it is going too.
pub(crate) fn print(result: Result<()>) {
    match result {
        Ok(()) | Err(Error::Driver { code: DRIVER_IS_GONE, .. }) => {}
        Err(error) => eprintln!("falchion: while releasing a device's resources, {error}"),
    }
}
