//! Status codes, and the message of each thread's last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use falchion::{Error, runtime};
use falchion_blas::BadArgument;

/// A `falchionStatus_t`.
pub type Status = c_int;

const SUCCESS: Status = 0;
pub const NOT_INITIALIZED: Status = 1;
const ALLOC_FAILED: Status = 3;
const INVALID_VALUE: Status = 7;
const EXECUTION_FAILED: Status = 13;
const INTERNAL_ERROR: Status = 14;
pub const NOT_SUPPORTED: Status = 15;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why a function failed: its status, and a message.
pub struct Failure(pub Status, pub String);

impl Failure {
    /// The pointer with this `name` is null.
    pub fn null(name: &str) -> Self {
        Self(INVALID_VALUE, format!("{name} is null"))
    }

    pub fn invalid(message: String) -> Self {
        Self(INVALID_VALUE, message)
    }
}

impl From<BadArgument> for Failure {
    fn from(bad: BadArgument) -> Self {
        Self::invalid(bad.to_string())
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        use runtime::Error::*;

        let status = match error {
            NoDevice(_) => NOT_INITIALIZED,
            OutOfMemory(_) | OutOfHostMemory(_) => ALLOC_FAILED,
            WrongDevice(_) | InvalidView(_) => INVALID_VALUE,
            _ => EXECUTION_FAILED,
        };
        Self(status, error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;

        match error {
            Runtime(error) => error.into(),
            Unsupported(_)
            | WrongType { .. }
            | TooLarge(..)
            | TooManyTiles(..)
            | TooManyBatches(_) => Self(NOT_SUPPORTED, error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}

/// Runs the `body` of the function with this `name`, and lets no panic out of it.
pub fn guarded(name: &str, body: impl FnOnce() -> Result<(), Failure>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Failure(
            INTERNAL_ERROR,
            format!("a fault in Falchion: {}", text.unwrap_or("it panicked")),
        ))
    });
    let Err(Failure(status, message)) = outcome else { return SUCCESS };
    let message = CString::new(format!("{name}: {message}")).unwrap_or_default();
    // A thread that is ending has nowhere to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}

#[unsafe(no_mangle)]
extern "C" fn falchionGetLastError() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn falchionGetStatusString(status: Status) -> *const c_char {
    let text = match status {
        SUCCESS => c"success",
        NOT_INITIALIZED => c"there is no handle, or no usable device",
        ALLOC_FAILED => c"memory ran out",
        INVALID_VALUE => c"an argument is invalid",
        EXECUTION_FAILED => c"the device failed",
        INTERNAL_ERROR => c"Falchion has a fault",
        NOT_SUPPORTED => c"Falchion has no kernel for the call",
        _ => c"the status is unknown",
    };
    text.as_ptr()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_text() {
        assert_eq!(guarded("f", || panic!("{} is odd", 3)), INTERNAL_ERROR);
        assert_eq!(LAST_ERROR.take().to_str(), Ok("f: a fault in Falchion: 3 is odd"));
    }
}
