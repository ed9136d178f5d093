//! Noticing a kernel that never finishes.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

/// Ends the process unless it is dropped in time, since nothing else stops a kernel that hangs.
#[must_use = "it watches only while it lives"]
pub struct Watchdog {
    _leash: Sender<()>,
}

impl Watchdog {
    /// Starts one that names `work` when it gives up.
    pub fn new(patience: Duration, work: String) -> Self {
        let (leash, release) = mpsc::channel();
        thread::spawn(move || {
            if release.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                // The test runner would capture `eprintln!`, and an orderly exit would wait for the GPU.
                _ = writeln!(io::stderr(), "HANG: no result after {patience:?} from {work}");
                process::abort();
            }
        });
        Self { _leash: leash }
    }
}
