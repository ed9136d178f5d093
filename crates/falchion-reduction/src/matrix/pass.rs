//! How one launch divides its work.

use bytemuck::Pod;
use falchion_arch::warp;
use falchion_core::FastDivmod;

use super::lines::{Lines, chunk_len};
use super::{BATCH, THREADS};

/// The most lines that a matrix may have, and the longest.
pub const MAX_EXTENT: usize = 1 << 30;

/// Several waves on the largest GPU. The device's own size would make results depend on it.
const WANTED_BLOCKS: u32 = 4096;
/// A shorter segment would not repay another pass.
const FEWEST_BATCHES_PER_SEGMENT: u32 = 4;

/// Which elements make one result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Direction {
    /// The elements of a line, for [`along`](super::along()).
    Along,
    /// The elements at the same place in every line, for [`across`](super::across()).
    Across,
}

/// One launch of a reduction from `T` to `A`, and the parameter of its kernel.
///
/// Where there are too few results to fill a GPU, a pass cuts the work of each into segments and
/// writes their partial results to scratch memory, which the [next](Self::next) pass reduces.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass<T, A> {
    pub(super) lines: Lines<T>,
    pub(super) output: *mut A,
    /// The elements from one line of partial results to the next.
    pub(super) output_pitch: u32,
    /// The base-2 logarithm of the threads that lie side by side along a line.
    pub(super) log_width: u32,
    /// The length of a segment: in chunks along the lines, or in lines across them.
    pub(super) segment_len: u32,
    pub(super) segments: u32,
    /// The blocks that work on one segment.
    pub(super) tiles: FastDivmod,
    direction: Direction,
}

impl<T: Pod, A: Pod> Pass<T, A> {
    /// The first pass over `count` lines of `length` elements, which start `pitch` elements apart.
    ///
    /// Returns `None` if an extent is above [`MAX_EXTENT`].
    pub fn new(
        direction: Direction,
        start: *const T,
        [count, length]: [usize; 2],
        pitch: usize,
    ) -> Option<Self> {
        (count.max(length) <= MAX_EXTENT).then(|| {
            Self::plan(direction, Lines::new(start, count as u32, length as u32, pitch), u32::MAX)
        })
    }

    /// The pass with a place for its output: the results if it is the last, or else scratch memory.
    #[must_use]
    pub fn writing_to(self, output: *mut A) -> Self {
        Self { output, ..self }
    }

    /// Limits a partial result to this many `elements`, which is a power of two from 2¹⁴ on.
    #[must_use]
    pub fn with_segments_up_to(self, elements: u32) -> Self {
        Self::plan(self.direction, self.lines, elements)
    }

    /// The partial results that it writes for each result.
    pub fn segments(&self) -> u32 {
        self.segments
    }

    /// The elements of the output from one result's partial results to the next one's, and from one
    /// segment's to the next.
    pub fn output_strides(&self) -> [u32; 2] {
        match self.direction {
            Direction::Along => [self.output_pitch, 1],
            Direction::Across => [1, self.output_pitch],
        }
    }

    /// The size of the memory that the pass writes to.
    pub fn output_bytes(&self) -> usize {
        let [count, _] = self.partial_extent();
        count as usize * self.output_pitch as usize * size_of::<A>()
    }

    /// The size of the scratch memory that the pass writes to. The last pass needs none.
    pub fn scratch_bytes(&self) -> usize {
        if self.is_last() { 0 } else { self.output_bytes() }
    }

    /// The pass that reads this one's output, unless this is the last.
    pub fn next(&self) -> Option<Pass<A, A>> {
        let [count, length] = self.partial_extent();
        let lines = Lines::new(self.output.cast_const(), count, length, self.output_pitch as usize);
        (!self.is_last()).then(|| Pass::plan(self.direction, lines, u32::MAX))
    }

    /// The direction, which decides the kernel body that runs the pass.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The blocks to launch along x, which are none if there are no results.
    pub fn blocks(&self) -> u32 {
        self.tiles.divisor() * self.segments
    }

    fn is_last(&self) -> bool {
        self.segments == 1
    }

    fn partial_extent(&self) -> [u32; 2] {
        match self.direction {
            Direction::Along => [self.lines.count, self.segments],
            Direction::Across => [self.segments, self.lines.length],
        }
    }

    fn plan(direction: Direction, lines: Lines<T>, most_elements: u32) -> Self {
        let (count, chunks) = (lines.count, lines.chunks());
        let width = match direction {
            Direction::Along => width_along(count, chunks),
            Direction::Across => width_across(count, chunks),
        };
        let height = THREADS / width;
        let (tiles, reduced_len, batch_len) = match direction {
            Direction::Along if chunks <= 1 => (count.div_ceil(THREADS * BATCH), chunks, BATCH),
            Direction::Along => (count.div_ceil(height), chunks, width * BATCH),
            Direction::Across => (chunks.div_ceil(width), count, height * BATCH),
        };
        let batches = reduced_len.div_ceil(batch_len);
        let wanted_segments = WANTED_BLOCKS.div_ceil(tiles.max(1));
        let segment_len =
            batches.div_ceil(wanted_segments).max(FEWEST_BATCHES_PER_SEGMENT) * batch_len;
        let segment_len = segment_len.min(match direction {
            Direction::Along if most_elements < u32::MAX => most_elements / chunk_len::<T>(),
            _ => most_elements,
        });
        let segments = if tiles == 0 { 1 } else { reduced_len.div_ceil(segment_len).max(1) };
        let output_pitch = match direction {
            Direction::Along if segments == 1 => 1,
            Direction::Along => segments.next_multiple_of(chunk_len::<A>()),
            Direction::Across => lines.length.next_multiple_of(chunk_len::<A>()),
        };
        Self {
            lines,
            output: core::ptr::null_mut(),
            output_pitch,
            log_width: width.ilog2(),
            segment_len,
            segments,
            tiles: FastDivmod::new(tiles),
            direction,
        }
    }
}

/// Up to a warp for each line, or a block where that has enough to read or warps would be too few.
fn width_along(count: u32, chunks: u32) -> u32 {
    let busy_threads = chunks.div_ceil(BATCH);
    let are_lines_few = count < WANTED_BLOCKS * (THREADS / warp::THREADS);
    let batches_per_line = if are_lines_few { 1 } else { FEWEST_BATCHES_PER_SEGMENT };
    if busy_threads >= THREADS * batches_per_line {
        return THREADS;
    }
    busy_threads.next_power_of_two().min(warp::THREADS)
}

/// A warp's width, but less for short lines, and more where there are too few for a tall block.
fn width_across(count: u32, chunks: u32) -> u32 {
    let useful_height = count.div_ceil(BATCH * FEWEST_BATCHES_PER_SEGMENT).next_power_of_two();
    chunks.next_power_of_two().min(warp::THREADS).max(THREADS / useful_height)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_extent_fits_a_grid_and_little_scratch_memory_and_large_ones_fill_a_gpu() {
        let extents = [0, 1, 3, 100, 4095, 70_000, MAX_EXTENT - 1, MAX_EXTENT];
        for direction in [Direction::Along, Direction::Across] {
            for extent in extents.iter().flat_map(|&count| extents.map(|length| [count, length])) {
                let pass = Pass::<u8, i32>::new(direction, core::ptr::null(), extent, extent[1]);
                let pass = pass.unwrap();
                assert!(pass.blocks() <= i32::MAX as u32, "{pass:?}");
                assert!(pass.scratch_bytes() <= 16 << 20, "{pass:?}");
                assert!(pass.blocks() >= 1000 || extent[0] * extent[1] < 1 << 28, "{pass:?}");
                assert!(core::iter::successors(pass.next(), Pass::next).count() <= 3, "{pass:?}");
            }
        }
    }
}
