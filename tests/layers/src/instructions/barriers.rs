//! Barriers of the block, of some of its warps, and of one warp.

use falchion_arch::{Arch, Resources, kernel, shared, thread, warp};

use super::Transfer;

/// Reverses each aligned run of `width` values, which are one to a thread.
#[inline(always)]
fn reverse(value: u32, width: u32, sync: impl Fn()) -> u32 {
    let (me, slots) = (thread::thread_idx_x(), shared::base::<u32>());
    slots.offset(me).store(value);
    sync();
    let mirrored = slots.offset(me ^ (width - 1)).load();
    sync();
    mirrored
}

fn reversals(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    let in_block = reverse(input.get(me), 128, thread::sync_threads);
    let in_half = reverse(input.get(me), 64, || thread::sync_some_threads(1 + me / 64 * 14, 64));
    let in_warp = reverse(input.get(me), 32, warp::sync);
    output.set_record(me, [in_block, in_half, in_warp]);
}

kernel! {
    /// Each thread writes the word of its mirror image in the block, in its half and in its warp.
    pub static REVERSALS: Kernel<Transfer> {
        body: reversals, resources: Resources::new(Arch::Sm75, 128).with_shared_bytes(512),
    }
}
