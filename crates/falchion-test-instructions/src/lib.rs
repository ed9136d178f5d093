//! The kernels that the tests of instructions launch.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_arch::{Arch, Resources, global, kernel, thread};

/// A barrier between two branches on the same condition, which tempts the compiler to copy it.
///
/// # Safety
/// `out` points to two words.
unsafe fn tempting(out: &*mut u32) {
    let value = (thread::thread_idx_x() == 0).then(|| {
        // SAFETY: only one thread writes the first word.
        unsafe { global::store(*out, 1) };
        3
    });
    thread::sync_threads();
    if let Some(value) = value {
        // SAFETY: only one thread writes the second word.
        unsafe { global::store(out.add(1), value) };
    }
}

kernel! {
    /// Writes 1 and 3 from the two sides of a barrier.
    pub static TEMPTING: Kernel<*mut u32> { body: tempting, resources: Resources::new(Arch::Sm75, 64) }
}
