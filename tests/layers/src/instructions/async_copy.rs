//! Copies of each width from global to shared memory.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, async_copy, kernel, shared, thread};

use super::memory::REGION_BYTES;
use super::words::share_out;
use super::{Transfer, Words};

/// What shared memory holds where no copy has written.
pub const UNTOUCHED: u8 = 0x5a;

const REGION_WORDS: u32 = REGION_BYTES / 4;

/// Copies element `i` of 32 to element `63 - 2 * i` of a region, whole, and to the same place in
/// the next region with only its first `i % (size + 1)` bytes. Both are one group.
///
/// # Safety
/// The input holds 32 elements.
#[inline(always)]
unsafe fn spread<T: Pod>(input: &Words, region: u32) {
    let me = thread::thread_idx_x();
    let slot = shared::base::<T>().byte_offset(region * REGION_BYTES).offset(63 - 2 * me);
    let source = input.pointer().cast_const().cast::<T>().wrapping_add(me as usize);
    let length = me % (size_of::<T>() as u32 + 1);
    let prefix = if length == 0 { core::ptr::null() } else { source };
    // SAFETY: there are 32 threads, and nothing is read through the null pointer.
    unsafe {
        async_copy::copy(slot, source);
        let slot = slot.byte_offset(REGION_BYTES);
        match me >= 16 && length.is_multiple_of(size_of::<T>() as u32) {
            true => async_copy::copy_or_zero(slot, prefix, length > 0),
            false => async_copy::copy_prefix(slot, prefix, length),
        }
    }
    async_copy::commit();
}

/// Writes the pair of regions of this number, once all but `PENDING` groups are done.
#[inline(always)]
fn drain<const PENDING: u32>(output: &Words, pair: u32) {
    async_copy::wait::<PENDING>();
    thread::sync_threads();
    let regions = shared::base().offset(pair * 2 * REGION_WORDS);
    output.copy_from_shared(pair, regions, 2 * REGION_WORDS);
}

/// # Safety
/// The input has 512 bytes.
unsafe fn every_width(Transfer { input, output }: &Transfer) {
    share_out(output.len(), |word| shared::base().offset(word).store([UNTOUCHED; 4]));
    thread::sync_threads();
    // SAFETY: as this function requires.
    unsafe {
        spread::<u32>(input, 0);
        spread::<[u32; 2]>(input, 2);
        spread::<[u32; 4]>(input, 4);
    }
    // An empty group counts too.
    async_copy::commit();
    drain::<3>(output, 0);
    drain::<2>(output, 1);
    drain::<1>(output, 2);
}

kernel! {
    /// Reverses 32 elements of 4, 8 and 16 bytes, whole and cut short, into six regions.
    pub static COPY_EVERY_WIDTH: Kernel<Transfer> {
        body: every_width,
        resources: Resources::new(Arch::Sm80, 32).with_shared_bytes(6 * REGION_BYTES),
    }
}
