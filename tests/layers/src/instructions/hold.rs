//! A kernel that keeps SMs to itself until it is told to stop.

use falchion_arch::{Arch, Resources, global, kernel};

/// At a trip to L2 each, these take about ten seconds.
const MOST_POLLS: u32 = 1 << 25;

/// What the blocks and the host tell each other.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Signals {
    /// The host clears this to let the blocks go.
    pub is_held: u32,
    /// The blocks that have started.
    pub started: u32,
    /// The blocks that were never let go.
    pub gave_up: u32,
}

/// # Safety
/// The signals must be valid global memory.
unsafe fn hold(&signals: &*mut Signals) {
    // SAFETY: the caller vouches for the memory, and every access is atomic.
    unsafe {
        global::fetch_add(&raw mut (*signals).started, 1);
        if (0..MOST_POLLS).all(|_| global::fetch_add(&raw mut (*signals).is_held, 0) != 0) {
            global::fetch_add(&raw mut (*signals).gave_up, 1);
        }
    }
}

kernel! {
    /// Each block takes all the shared memory of one of Hopper's SMs.
    pub static HOLD: Kernel<*mut Signals> {
        body: hold,
        resources: Resources::new(Arch::Sm90a, 1).with_shared_bytes(Resources::MAX_SHARED_BYTES),
    }
}
