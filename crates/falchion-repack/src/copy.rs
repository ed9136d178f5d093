//! The copy that keeps the order. Chunks are numbered through all lines, so short lines idle no thread.

use core::array;

use falchion_arch::{Arch, Resources, dependent, kernel, thread};
use falchion_core::FastDivmod;

use crate::batches::Assignment;
use crate::chunk::{CHUNKS_PER_BLOCK, CHUNKS_PER_THREAD, THREADS};
#[cfg(not(target_arch = "nvptx64"))]
use crate::{batches::Batches, destination::Destination, source::Source};

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    assignment: Assignment,
    chunks_per_line: FastDivmod,
}

const fn resources(arch: Arch) -> Resources {
    Resources::new(arch, THREADS).with_resident_blocks(3)
}

kernel! {
    static REPACK_COPY: Kernel<Params> { body: copy::<false>, resources: resources(Arch::Sm75) }
    static REPACK_BATCHED_COPY: Kernel<Params> { body: copy::<true>, resources: resources(Arch::Sm75) }
    static REPACK_DEPENDENT_COPY: Kernel<Params> { body: dependent_copy, resources: resources(Arch::Sm90a) }
}

/// # Safety
/// All matrices must be valid for work on `stream`, and have the same lines.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) unsafe fn run(
    source: Source,
    destination: Destination,
    batches: Batches,
    stream: &falchion_runtime::Stream,
) -> falchion_runtime::Result<()> {
    let crate::chunk::Lines { count, chunks, .. } = source.lines;
    let blocks = (u64::from(count) * u64::from(chunks)).div_ceil(CHUNKS_PER_BLOCK.into());
    let blocks = blocks.try_into().unwrap_or(u32::MAX);
    let (assignment, grid) = Assignment::new(source, destination, batches, blocks);
    let params = Params { assignment, chunks_per_line: FastDivmod::new(chunks) };
    let is_hopper = stream.device().capability() == Arch::Sm90a.capability();
    // SAFETY: the caller vouches for the matrices, and the dependent copy waits first.
    unsafe {
        match (batches.is_single(), is_hopper) {
            (true, true) => REPACK_DEPENDENT_COPY.launch_dependent(stream, grid, &params),
            (true, false) => REPACK_COPY.launch(stream, grid, &params),
            (false, _) => REPACK_BATCHED_COPY.launch(stream, grid, &params),
        }
    }
}

/// A small copy takes less time than its launch, which this hides along with that of the next kernel.
///
/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn dependent_copy(params: &Params) {
    dependent::wait_for_previous();
    dependent::let_next_start();
    // SAFETY: the caller vouches for the matrices.
    unsafe { copy::<false>(params) }
}

/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn copy<const IS_BATCHED: bool>(Params { assignment, chunks_per_line }: &Params) {
    // SAFETY: the caller vouches for the matrices.
    let (source, destination, block) = unsafe { assignment.of_this_block::<IS_BATCHED>() };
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
