//! Freeing memory after its last use, which a graph or a capture can put off.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};
use crate::usage::Usage;

/// Allocations that were dropped while a graph used them, or while a stream that had was being captured.
static WAITING: Mutex<Vec<(u64, Usage)>> = Mutex::new(Vec::new());
/// Spares most programs the lock.
static IS_ANY_WAITING: AtomicBool = AtomicBool::new(false);

/// Frees the allocation at `address` after every use that `usage` knows of.
///
/// # Safety
/// It must be an allocation of that device, which nothing else frees or uses after this.
pub(crate) unsafe fn free(address: u64, usage: Usage) {
    free_waiting();
    // SAFETY: `try_free` requires of the address what this function does.
    if !unsafe { try_free(address, &usage) } {
        let mut waiting = waiting();
        waiting.push((address, usage));
        IS_ANY_WAITING.store(true, Relaxed);
    }
}

/// Frees those allocations that no longer have to wait. Each allocation, release and wait calls this.
pub(crate) fn free_waiting() {
    if IS_ANY_WAITING.load(Relaxed) {
        let mut waiting = waiting();
        // SAFETY: the caller of `free` vouched for each.
        waiting.retain(|(address, usage)| !unsafe { try_free(*address, usage) });
        IS_ANY_WAITING.store(!waiting.is_empty(), Relaxed);
    }
}

/// Returns false if that must be tried again later.
///
/// # Safety
/// As for [`free`].
unsafe fn try_free(address: u64, usage: &Usage) -> bool {
    if usage.is_held_by_a_graph() {
        return false;
    }
    // A stream of its own frees the memory, so that no stream of the caller waits for another.
    let freed: Result<()> = usage.device.new_stream().and_then(|stream| {
        usage.write_on(&stream)?;
        // SAFETY: the stream now waits for every use of the memory, which the caller vouches for.
        unsafe { stream.device().0.free(stream.raw, address) }
    });
    let must_wait = matches!(freed, Err(Error::Capturing(_)));
    if !must_wait {
        usage.device.0.late_error.keep(freed);
    }
    !must_wait
}

fn waiting() -> MutexGuard<'static, Vec<(u64, Usage)>> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}
