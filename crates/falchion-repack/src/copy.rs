//! The copy that keeps the order. Chunks are numbered through all lines, so short lines idle no thread.

use core::array;

use falchion_arch::{Arch, Resources, kernel, thread};
use falchion_core::FastDivmod;

use crate::batches::Assignment;
use crate::chunk::{CHUNKS_PER_BLOCK, CHUNKS_PER_THREAD, THREADS};
#[cfg(not(target_arch = "nvptx64"))]
use crate::{batches::Batches, destination::Destination, source::Source};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    pub assignment: Assignment,
    chunks_per_line: FastDivmod,
}

const RESOURCES: Resources = Resources::new(Arch::Sm75, THREADS).with_resident_blocks(3);

kernel! {
    static REPACK_COPY: Kernel<Params> { body: copy::<false>, resources: RESOURCES }
    static REPACK_BATCHED_COPY: Kernel<Params> { body: copy::<true>, resources: RESOURCES }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Params {
    /// The copy between matrices that have the same lines.
    pub fn new(source: Source, destination: Destination, batches: Batches) -> Self {
        let crate::chunk::Lines { count, chunks, .. } = source.lines;
        let blocks = (u64::from(count) * u64::from(chunks)).div_ceil(CHUNKS_PER_BLOCK.into());
        let blocks = blocks.try_into().unwrap_or(u32::MAX);
        let assignment = Assignment::new(source, destination, batches, blocks);
        Self { assignment, chunks_per_line: FastDivmod::new(chunks) }
    }

    /// The kernel for any GPU.
    pub fn kernel(&self) -> &'static falchion_arch::Kernel<Self> {
        if self.assignment.is_single() { &REPACK_COPY } else { &REPACK_BATCHED_COPY }
    }
}

/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn copy<const IS_BATCHED: bool>(params: &Params) {
    // SAFETY: the conditions are the same.
    unsafe { copy_block::<IS_BATCHED>(params, thread::block_idx_x()) }
}

/// # Safety
/// The matrices must be valid, and `block` must be one of the assignment's.
#[inline(always)]
pub(crate) unsafe fn copy_block<const IS_BATCHED: bool>(params: &Params, block: u32) {
    let Params { assignment, chunks_per_line } = params;
    // SAFETY: the caller vouches for the matrices.
    let (source, destination, block) = unsafe { assignment.of_block::<IS_BATCHED>(block) };
    let first = u64::from(block) * u64::from(CHUNKS_PER_BLOCK);
    let (first_line, first_chunk) = divmod_wide(first, *chunks_per_line);
    let places: [_; CHUNKS_PER_THREAD] = array::from_fn(|step| {
        let place = step as u32 * THREADS + thread::thread_idx_x();
        let (line, chunk) = chunks_per_line.divmod(first_chunk + place);
        (first_line + line, chunk)
    });
    let fetches: [_; CHUNKS_PER_THREAD] = array::from_fn(
        #[inline(always)]
        // SAFETY: the caller vouches for the source.
        |step| unsafe { source.fetch(places[step].0, places[step].1) },
    );
    for (&(line, chunk), fetch) in places.iter().zip(&fetches) {
        if destination.lines.contains(line, chunk) {
            // SAFETY: the caller vouches for both, and the place is this thread's alone.
            unsafe { destination.store(line, chunk, fetch.finish()) };
        }
    }
}

/// Divides, given that the quotient fits in 32 bits. Only results of 64 GiB and more need the slow
/// division.
#[inline(always)]
fn divmod_wide(dividend: u64, divisor: FastDivmod) -> (u32, u32) {
    if let Ok(narrow) = u32::try_from(dividend) {
        return divisor.divmod(narrow);
    }
    let divisor = u64::from(divisor.divisor().max(1));
    ((dividend / divisor) as u32, (dividend % divisor) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_counted_past_32_bits() {
        assert_eq!(divmod_wide(1000 * 5_000_000 + 7, FastDivmod::new(1000)), (5_000_000, 7));
    }
}
