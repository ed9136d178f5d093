//! The copy that changes the order, a tile at a time through shared memory.
//!
//! A tile is made of squares, whose side is the elements of one chunk. A square is read as one chunk
//! from each of its source lines, and written as one chunk to each of its result lines.

use core::array;

use bytemuck::Pod;
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{Arch, Resources, kernel, thread};
use falchion_core::FastDivmod;

use crate::batches::Assignment;
use crate::chunk::{CHUNK_BYTES, CHUNKS_PER_BLOCK, CHUNKS_PER_THREAD, Chunk, THREADS};
#[cfg(not(target_arch = "nvptx64"))]
use crate::{batches::Batches, destination::Destination, source::Source};

/// The chunks that cover all banks of shared memory once.
const BANK_CHUNKS: u32 = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    pub assignment: Assignment,
    tile: Tile,
    tiles_per_source_line: FastDivmod,
}

/// The base-2 logarithms of a tile's squares along a source line and along a result line.
#[derive(Clone, Copy)]
#[repr(C)]
struct Tile {
    along_source: u32,
    along_result: u32,
}

/// What a block takes, if it may use the instructions of `arch`.
pub(crate) const fn resources(arch: Arch) -> Resources {
    Resources::new(arch, THREADS)
        .with_shared_bytes(side::<u8>() * plane_chunks::<u8>() * CHUNK_BYTES)
        .with_resident_blocks(3)
}

const RESOURCES: Resources = resources(Arch::Sm75);

kernel! {
    static REPACK_TRANSPOSE_1: Kernel<Params> { body: transpose::<u8, false>, resources: RESOURCES }
    static REPACK_TRANSPOSE_2: Kernel<Params> { body: transpose::<u16, false>, resources: RESOURCES }
    static REPACK_TRANSPOSE_4: Kernel<Params> { body: transpose::<u32, false>, resources: RESOURCES }
    static REPACK_TRANSPOSE_8: Kernel<Params> { body: transpose::<u64, false>, resources: RESOURCES }
    static REPACK_TRANSPOSE_16: Kernel<Params> { body: transpose::<u128, false>, resources: RESOURCES }

    static REPACK_BATCHED_TRANSPOSE_1: Kernel<Params> { body: transpose::<u8, true>, resources: RESOURCES }
    static REPACK_BATCHED_TRANSPOSE_2: Kernel<Params> { body: transpose::<u16, true>, resources: RESOURCES }
    static REPACK_BATCHED_TRANSPOSE_4: Kernel<Params> { body: transpose::<u32, true>, resources: RESOURCES }
    static REPACK_BATCHED_TRANSPOSE_8: Kernel<Params> { body: transpose::<u64, true>, resources: RESOURCES }
    static REPACK_BATCHED_TRANSPOSE_16: Kernel<Params> { body: transpose::<u128, true>, resources: RESOURCES }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Params {
    /// The copy between matrices of which one has the other's extent transposed.
    pub fn new(
        source: Source,
        destination: Destination,
        batches: Batches,
        unit_bytes: usize,
    ) -> Self {
        let squares = [source.lines.chunks, destination.lines.chunks];
        let tile = Tile::covering(squares, CHUNK_BYTES / unit_bytes as u32);
        let tiles_per_source_line = squares[0].div_ceil(1 << tile.along_source);
        let blocks =
            tiles_per_source_line.saturating_mul(squares[1].div_ceil(1 << tile.along_result));
        let assignment = Assignment::new(source, destination, batches, blocks);
        Self { assignment, tile, tiles_per_source_line: FastDivmod::new(tiles_per_source_line) }
    }

    /// The kernel for any GPU. `unit_bytes` must be what [`new`](Self::new) got.
    pub fn kernel(&self, unit_bytes: usize) -> &'static falchion_arch::Kernel<Self> {
        let (single, batched) = match unit_bytes {
            1 => (&REPACK_TRANSPOSE_1, &REPACK_BATCHED_TRANSPOSE_1),
            2 => (&REPACK_TRANSPOSE_2, &REPACK_BATCHED_TRANSPOSE_2),
            4 => (&REPACK_TRANSPOSE_4, &REPACK_BATCHED_TRANSPOSE_4),
            8 => (&REPACK_TRANSPOSE_8, &REPACK_BATCHED_TRANSPOSE_8),
            _ => (&REPACK_TRANSPOSE_16, &REPACK_BATCHED_TRANSPOSE_16),
        };
        if self.assignment.is_single() { single } else { batched }
    }
}

/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn transpose<T: Pod + Into<u128>, const IS_BATCHED: bool>(params: &Params) {
    // SAFETY: the conditions are the same.
    unsafe { transpose_block::<T, IS_BATCHED>(params, thread::block_idx_x()) }
}

/// # Safety
/// The matrices must be valid, and `block` must be one of the assignment's.
#[inline(always)]
pub(crate) unsafe fn transpose_block<T: Pod + Into<u128>, const IS_BATCHED: bool>(
    params: &Params,
    block: u32,
) {
    let Params { assignment, tile, tiles_per_source_line } = params;
    // SAFETY: the caller vouches for the matrices.
    let (source, destination, block) = unsafe { assignment.of_block::<IS_BATCHED>(block) };
    let (result_tile, source_tile) = tiles_per_source_line.divmod(block);
    let first_source_chunk = source_tile << tile.along_source;
    let first_result_chunk = result_tile << tile.along_result;
    let side = side::<T>();

    let fetches: [_; CHUNKS_PER_THREAD] = array::from_fn(
        #[inline(always)]
        |step| {
            let (line, chunk) = line_and_chunk(step, tile.along_source);
            // SAFETY: the caller vouches for the source.
            unsafe { source.fetch(first_result_chunk * side + line, first_source_chunk + chunk) }
        },
    );
    for (step, fetch) in fetches.iter().enumerate() {
        let (line, chunk) = line_and_chunk(step, tile.along_source);
        let square = tile.square(chunk, line / side);
        // SAFETY: as above.
        square.offset(line % side * plane_chunks::<T>()).store(unsafe { fetch.finish() });
    }
    thread::sync_threads();

    for step in 0..CHUNKS_PER_THREAD {
        let (line, chunk) = line_and_chunk(step, tile.along_result);
        let square = tile.square(line / side, chunk);
        let place = (first_source_chunk * side + line, first_result_chunk + chunk);
        if destination.lines.contains(place.0, place.1) {
            let value = gather(square.cast::<T>().offset(line % side));
            // SAFETY: the caller vouches for the result, and the place is this thread's alone.
            unsafe { destination.store(place.0, place.1, value) };
        }
    }
}

/// The column of a square that starts at `top`.
#[inline(always)]
fn gather<T: Pod + Into<u128>>(top: SharedPtr<T>) -> Chunk {
    let mut column = [0; 4];
    for row in 0..side::<T>() {
        let element: u128 = top.byte_offset(row * plane_chunks::<T>() * CHUNK_BYTES).load().into();
        let (words, byte) = (bytemuck::cast::<u128, Chunk>(element), row as usize * size_of::<T>());
        for index in 0..size_of::<T>().div_ceil(4) {
            column[byte / 4 + index] |= words[index] << (byte % 4 * 8);
        }
    }
    column
}

impl Tile {
    /// The tile for a matrix of this many squares: itself near a square, unless the matrix is thin.
    #[cfg(not(target_arch = "nvptx64"))]
    fn covering(squares: [u32; 2], side: u32) -> Self {
        let [source_limit, result_limit] = squares.map(|count| count.next_power_of_two().ilog2());
        let total = (CHUNKS_PER_BLOCK / side).ilog2();
        let along_result = (total / 2).max(total.saturating_sub(source_limit)).min(result_limit);
        // A step covers whole lines, so that a thread keeps its place along them.
        let along_result =
            along_result.clamp(total.saturating_sub(THREADS.ilog2()), THREADS.ilog2());
        Self { along_source: total - along_result, along_result }
    }

    /// Where the first row of a square is staged. The XOR spreads the squares along a result line
    /// over the banks.
    #[inline(always)]
    fn square(self, source_chunk: u32, result_chunk: u32) -> SharedPtr<Chunk> {
        let index = result_chunk << self.along_source | source_chunk;
        let swizzle = (index >> self.along_source.max(BANK_CHUNKS.ilog2())) % BANK_CHUNKS;
        shared::base().offset(index ^ swizzle)
    }
}

/// The place of this thread's chunk number `step` in a tile whose lines have 2^`log_chunks` chunks.
#[inline(always)]
fn line_and_chunk(step: usize, log_chunks: u32) -> (u32, u32) {
    let (thread, lines_per_step) = (thread::thread_idx_x(), THREADS >> log_chunks);
    ((thread >> log_chunks) + step as u32 * lines_per_step, thread & ((1 << log_chunks) - 1))
}

#[inline(always)]
const fn side<T>() -> u32 {
    CHUNK_BYTES / size_of::<T>() as u32
}

/// A plane holds the same row of every square. One spare chunk spreads a square's rows over the banks.
#[inline(always)]
const fn plane_chunks<T>() -> u32 {
    CHUNKS_PER_BLOCK / side::<T>() + 1
}
