//! Running Python's signal handlers during a long call, so that Ctrl-C stops it.

use std::cell::Cell;

use pyo3::prelude::*;

thread_local! {
    /// What a signal handler has raised on this thread, until the call that it stopped takes it.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs the handlers of pending signals, and returns whether one has raised an exception.
pub fn is_interrupted() -> bool {
    let raised = raised().or_else(|| Python::try_attach(|py| py.check_signals().err()).flatten());
    let is_interrupted = raised.is_some();
    RAISED.set(raised);
    is_interrupted
}

/// Takes the exception that made [`is_interrupted`] return true, if any did.
pub fn raised() -> Option<PyErr> {
    RAISED.take()
}
