//! Loads and stores of each width.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, global, kernel, shared, thread};

use super::Transfer;

/// The bytes that each width has to itself, in the output and in shared memory.
pub const REGION_BYTES: u32 = 1024;

/// Moves element `i` of 32 to element `63 - 2 * i` of a region, so that too wide a store shows.
///
/// # Safety
/// The input holds 32 elements, and the output reaches the end of the region.
#[inline(always)]
unsafe fn spread<T: Pod>(Transfer { input, output }: &Transfer, region: u32) {
    let (me, start) = (thread::thread_idx_x(), region * REGION_BYTES);
    let slots = shared::base::<T>().byte_offset(start);
    // SAFETY: there are 32 threads.
    slots.offset(me).store(unsafe { global::load(input.pointer().cast::<T>().add(me as usize)) });
    thread::sync_threads();
    let value = slots.offset(31 - me).load();
    // SAFETY: a region holds 64 of the widest elements, and each thread writes its own.
    unsafe {
        let region = output.pointer().byte_add(start as usize).cast::<T>();
        global::store(region.add(2 * me as usize + 1), value);
    }
}

/// # Safety
/// The input has 512 bytes, and the output five regions.
unsafe fn every_width(transfer: &Transfer) {
    // SAFETY: as this function requires.
    unsafe {
        spread::<u8>(transfer, 0);
        spread::<u16>(transfer, 1);
        spread::<f32>(transfer, 2);
        spread::<u64>(transfer, 3);
        spread::<[u16; 8]>(transfer, 4);
    }
}

kernel! {
    /// Reverses 32 elements of 1, 2, 4, 8 and 16 bytes through shared memory, into every other place.
    pub static EVERY_WIDTH: Kernel<Transfer> {
        body: every_width,
        resources: Resources::new(Arch::Sm75, 32).with_shared_bytes(5 * REGION_BYTES),
    }
}
