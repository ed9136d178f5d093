//! One result for each line.

use core::array;

use bytemuck::Pod;
use falchion_arch::{global, shared, thread};
use falchion_core::{ConvertFrom, Element};

use super::lines::{Batch, Chunk, Lines, Place, chunk_len, element};
use super::{BATCH, Pass, THREADS};
use crate::warp::{self, Lanes};
use crate::{Operation, block};

/// Runs a pass whose direction is [`Along`](super::Direction::Along).
///
/// The threads of a group take a segment's chunks of 16 bytes in turn. Each reduces a chunk from
/// its first element to its last, and its chunks likewise. Then the group reduces as a [`warp`] or a
/// [`block`] does.
///
/// # Safety
/// The grid must have the pass's [blocks](Pass::blocks). The matrix must be valid from its first
/// element to its last. The output must be valid, aligned to the size of `A` and otherwise unused.
#[inline(always)]
pub unsafe fn along<T, A>(operation: impl Operation<A>, pass: &Pass<T, A>)
where
    T: Element + Pod,
    A: ConvertFrom<T> + Pod,
{
    let (lines, width) = (&pass.lines, 1 << pass.log_width);
    if lines.chunks() <= 1 {
        // SAFETY: the conditions are the same.
        return unsafe { along_short_lines(operation, pass) };
    }
    let (segment, tile) = pass.tiles.divmod(thread::block_idx_x());
    let line = tile * (THREADS >> pass.log_width) + (thread::thread_idx_x() >> pass.log_width);
    let member = thread::thread_idx_x() & (width - 1);
    let mut first = segment * pass.segment_len;
    let end = if line < lines.count { lines.chunks().min(first + pass.segment_len) } else { 0 };

    let mut result = operation.identity();
    while first < end {
        let places = array::from_fn(|step| (line, first + step as u32 * width + member));
        first += BATCH * width;
        let parts: Batch<A> =
            if lines.is_aligned && first.min(end) * chunk_len::<T>() <= lines.length {
                let is_inside = |(_, chunk): Place| chunk < end;
                // SAFETY: those of the batch's chunks that are in the line are full.
                let chunks = unsafe { lines.load_full(&places, is_inside) };
                array::from_fn(
                    #[inline(always)]
                    |step| {
                        let part = reduce_chunk::<T, A>(operation, &chunks[step], chunk_len::<T>());
                        if is_inside(places[step]) { part } else { operation.identity() }
                    },
                )
            } else {
                // SAFETY: the caller vouches for the matrix.
                unsafe { reduce_each(operation, lines, &places) }
            };
        for &part in &parts {
            result = operation.combine(result, part);
        }
    }

    let result = match width {
        THREADS => block::reduce(operation, result, shared::base()),
        _ => warp::reduce_among(operation, result, Lanes::unchecked(width, 1)),
    };
    if member == 0 && line < lines.count {
        let index = line as usize * pass.output_pitch as usize + segment as usize;
        // SAFETY: the output has this place, which is this group's alone.
        unsafe { global::store(pass.output.add(index), result) };
    }
}

/// Where a line is at most one chunk, a thread's batch is of several lines.
///
/// # Safety
/// The launch and the memory must be as [`along`] asks.
#[inline(always)]
unsafe fn along_short_lines<T, A>(operation: impl Operation<A>, pass: &Pass<T, A>)
where
    T: Element + Pod,
    A: ConvertFrom<T> + Pod,
{
    let first = thread::block_idx_x() * THREADS * BATCH + thread::thread_idx_x();
    let places = array::from_fn(|step| (first + step as u32 * THREADS, 0));
    // SAFETY: the caller vouches for the matrix.
    let results = unsafe { reduce_each(operation, &pass.lines, &places) };
    for (&(line, _), &result) in places.iter().zip(&results) {
        if line < pass.lines.count {
            // SAFETY: the output has this place, which is this thread's alone.
            unsafe { global::store(pass.output.add(line as usize), result) };
        }
    }
}

/// # Safety
/// The matrix must be valid.
#[inline(always)]
unsafe fn reduce_each<T, A>(
    operation: impl Operation<A>,
    lines: &Lines<T>,
    places: &Batch<Place>,
) -> Batch<A>
where
    T: Element + Pod,
    A: ConvertFrom<T>,
{
    // SAFETY: the caller vouches for the matrix.
    let chunks = unsafe { lines.load(places) };
    array::from_fn(
        #[inline(always)]
        |step| reduce_chunk::<T, A>(operation, &chunks[step], lines.len_at(places[step])),
    )
}

/// The result of a chunk's first `len` elements.
#[inline(always)]
fn reduce_chunk<T, A>(operation: impl Operation<A>, chunk: &Chunk, len: u32) -> A
where
    T: Element + Pod,
    A: ConvertFrom<T>,
{
    let mut result = operation.identity();
    for index in 0..chunk_len::<T>() {
        let combined = operation.combine(result, A::convert_from(element(chunk, index)));
        result = if index < len { combined } else { result };
    }
    result
}
