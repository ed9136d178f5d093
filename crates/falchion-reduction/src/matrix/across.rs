//! One result for each place along the lines.

use core::array;

use bytemuck::Pod;
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::warp::THREADS as LANES;
use falchion_arch::{global, thread};
use falchion_core::{ConvertFrom, Element};

use super::lines::{CHUNK_BYTES, Chunk, chunk_len, element};
use super::{BATCH, Pass, THREADS};
use crate::Operation;
use crate::warp::{self, Lanes};

/// A result for each element of a chunk. Wider elements than bytes use only the first ones.
type Results<A> = [A; CHUNK_BYTES];

/// Shared memory that is enough for either body, from `T` to `A`.
pub const fn shared_bytes<T, A>() -> u32 {
    padded(THREADS * chunk_len::<T>()) * size_of::<A>() as u32
}

/// Runs a pass whose direction is [`Across`](super::Direction::Across).
///
/// A block is rows of threads, each thread as wide as a chunk of 16 bytes. The rows take a
/// segment's lines in turn, and each reduces its lines from the first to the last. Then the rows
/// within a warp reduce as a [`warp`] does, and those results from the first to the last.
///
/// # Safety
/// The launch and the memory must be as [`along`](super::along()) asks.
#[inline(always)]
pub unsafe fn across<T, A>(operation: impl Operation<A>, pass: &Pass<T, A>)
where
    T: Element + Pod,
    A: ConvertFrom<T> + Pod,
{
    let (segment, tile) = pass.tiles.divmod(thread::block_idx_x());
    // SAFETY: the caller vouches for the matrix.
    let results = unsafe { reduce_own_lines(operation, pass, segment, tile) };

    // A layer is the threads that give one result for each place in the tile: a warp, or a row.
    let (width, log_layer) = (1 << pass.log_width, pass.log_width.max(LANES.ilog2()));
    let lanes = Lanes::unchecked(1 << (log_layer - pass.log_width), width);
    let (layer, member) =
        (thread::thread_idx_x() >> log_layer, thread::thread_idx_x() & ((1 << log_layer) - 1));
    let tile_len = width * chunk_len::<T>();
    for index in 0..chunk_len::<T>() {
        let result = warp::reduce_among(operation, results[index as usize], lanes);
        if member < width {
            staged(layer * tile_len + member * chunk_len::<T>() + index).store(result);
        }
    }
    thread::sync_threads();

    let first = tile * tile_len;
    let output = pass.output.wrapping_add((segment * pass.output_pitch + first) as usize);
    let mut place = thread::thread_idx_x();
    while place < tile_len.min(pass.lines.length - first) {
        let mut result = staged(place).load();
        for layer in 1..thread::opaque(THREADS >> log_layer) {
            result = operation.combine(result, staged(layer * tile_len + place).load());
        }
        // SAFETY: the output has this place, which is this thread's alone.
        unsafe { global::store(output.add(place as usize), result) };
        place += THREADS;
    }
}

/// # Safety
/// The matrix must be valid.
#[inline(always)]
unsafe fn reduce_own_lines<T, A>(
    operation: impl Operation<A>,
    pass: &Pass<T, A>,
    segment: u32,
    tile: u32,
) -> Results<A>
where
    T: Element + Pod,
    A: ConvertFrom<T>,
{
    let (lines, width, height) = (&pass.lines, 1 << pass.log_width, THREADS >> pass.log_width);
    let chunk = tile * width + (thread::thread_idx_x() & (width - 1));
    let row = thread::thread_idx_x() >> pass.log_width;
    let mut first = segment * pass.segment_len;
    let end = if chunk < lines.chunks() { lines.count.min(first + pass.segment_len) } else { 0 };
    // The whole block decides alike, since a warp that took both ways would wait for memory twice.
    let tile_end = lines.chunks().min((tile + 1) * width);
    let are_chunks_full = lines.is_aligned && tile_end * chunk_len::<T>() <= lines.length;

    let mut results = [operation.identity(); CHUNK_BYTES];
    while first < end {
        let places = array::from_fn(|step| (first + step as u32 * height + row, chunk));
        first += BATCH * height;
        let chunks = if are_chunks_full {
            // SAFETY: the tile's chunks are full.
            unsafe { lines.load_full(&places, |(line, _)| line < end) }
        } else {
            // SAFETY: the caller vouches for the matrix.
            unsafe { lines.load(&places) }
        };
        for (&(line, _), chunk) in places.iter().zip(&chunks) {
            if line < end {
                combine_chunk::<T, A>(operation, &mut results, chunk);
            }
        }
    }
    results
}

#[inline(always)]
fn combine_chunk<T, A>(operation: impl Operation<A>, results: &mut Results<A>, chunk: &Chunk)
where
    T: Element + Pod,
    A: ConvertFrom<T>,
{
    for index in 0..chunk_len::<T>() {
        let result = &mut results[index as usize];
        *result = operation.combine(*result, A::convert_from(element(chunk, index)));
    }
}

#[inline(always)]
fn staged<A>(index: u32) -> SharedPtr<A> {
    shared::base().offset(padded(index))
}

/// A gap after every 32 values spreads the threads' chunks over the banks.
#[inline(always)]
const fn padded(index: u32) -> u32 {
    index + index / 32
}
