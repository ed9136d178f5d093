//! The CPU threads that run clusters.

use std::num::NonZero;
use std::process;
use std::sync::atomic::{AtomicPtr, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::fault::{Fault, FaultKind};

/// Each GPU thread's stack takes two memory mappings, and Linux gives a process 65,530.
const MAX_WORKERS: usize = 12;

struct Workers {
    process: u32,
    pool: ThreadPool,
}

/// This process's pool. A forked child inherits its parent's without the threads, so it starts another.
pub(crate) fn pool() -> Result<&'static ThreadPool, Fault> {
    // A lock would stay held in a child that was forked while another thread had it.
    static WORKERS: AtomicPtr<Workers> = AtomicPtr::new(std::ptr::null_mut());

    loop {
        let known = WORKERS.load(Ordering::Acquire);
        // SAFETY: the pointer is null, or to a box that is never freed.
        if let Some(workers) = unsafe { known.as_ref() }.filter(|it| it.process == process::id()) {
            return Ok(&workers.pool);
        }
        let new = Box::into_raw(Box::new(Workers { process: process::id(), pool: start()? }));
        if WORKERS.compare_exchange(known, new, Ordering::Release, Ordering::Relaxed).is_err() {
            // SAFETY: another thread was first, so nothing else has seen this box.
            drop(unsafe { Box::from_raw(new) });
        }
    }
}

fn start() -> Result<ThreadPool, Fault> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    ThreadPoolBuilder::new().num_threads(cores.min(MAX_WORKERS)).build().map_err(|error| {
        Fault::new(FaultKind::OutOfMemory, format!("cannot start CPU threads: {error}"))
    })
}
