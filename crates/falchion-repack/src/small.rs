//! The copy of many small matrices in either order. A block takes several, and a thread makes one
//! chunk of the result at a time.

use falchion_arch::{Arch, Resources, global, kernel, thread};
use falchion_core::FastDivmod;

use crate::batches::Batches;
use crate::chunk::{CHUNK_BYTES, Chunk, THREADS};
use crate::destination::Destination;
use crate::source::Source;

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    source: Source,
    destination: Destination,
    batches: Batches,
    matrices_per_block: u32,
    chunks_per_matrix: FastDivmod,
    chunks_per_line: FastDivmod,
    unit_bytes: u32,
    is_transposed: bool,
}

kernel! {
    static REPACK_SMALL: Kernel<Params> { body: copy, resources: Resources::new(Arch::Sm75, THREADS) }
}

/// Whether a matrix of these lines would leave half of a block of its own idle.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) fn suits(lines: crate::chunk::Lines) -> bool {
    lines.count.saturating_mul(lines.chunks) <= crate::chunk::CHUNKS_PER_BLOCK / 2
}

/// Has the driver compile the kernel.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) fn load(device: &falchion_runtime::Device) -> falchion_runtime::Result<()> {
    REPACK_SMALL.resident_clusters(device).map(drop)
}

/// # Safety
/// All matrices must be valid for work on `stream`, and [`suits`] must hold. The source has the
/// destination's lines, or their transpose if `is_transposed`.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) unsafe fn run(
    source: Source,
    destination: Destination,
    batches: Batches,
    unit_bytes: usize,
    is_transposed: bool,
    stream: &falchion_runtime::Stream,
) -> falchion_runtime::Result<()> {
    let crate::chunk::Lines { count, chunks, .. } = destination.lines;
    let matrices_per_block = crate::chunk::CHUNKS_PER_BLOCK / (count * chunks);
    let params = Params {
        source,
        destination,
        batches,
        matrices_per_block,
        chunks_per_matrix: FastDivmod::new(count * chunks),
        chunks_per_line: FastDivmod::new(chunks),
        unit_bytes: unit_bytes as u32,
        is_transposed,
    };
    let blocks = batches.count.div_ceil(matrices_per_block);
    // SAFETY: the caller vouches for the matrices.
    unsafe { REPACK_SMALL.launch(stream, [blocks, 1, 1], &params) }
}

/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn copy(params: &Params) {
    let Params { batches, chunks_per_matrix, chunks_per_line, .. } = params;
    let first_batch = thread::block_idx_x() * params.matrices_per_block;
    let matrices = params.matrices_per_block.min(batches.count - first_batch);
    let mut place = thread::thread_idx_x();
    while place < matrices * chunks_per_matrix.divisor() {
        let (matrix, within) = chunks_per_matrix.divmod(place);
        let (line, chunk) = chunks_per_line.divmod(within);
        // SAFETY: the caller vouches for the matrices, and the place is this thread's alone.
        unsafe {
            let (source, destination) =
                batches.select(first_batch + matrix, &params.source, &params.destination);
            let value = match params.is_transposed {
                true => gather(&source, params.unit_bytes, line, chunk),
                false => source.fetch(line, chunk).finish(),
            };
            destination.store(line, chunk, value);
        }
        place += THREADS;
    }
}

/// A chunk of the source's transpose, read unit by unit.
///
/// # Safety
/// The source must be valid, and its transpose must contain the chunk.
#[inline(always)]
unsafe fn gather(source: &Source, unit_bytes: u32, line: u32, chunk: u32) -> Chunk {
    let side = CHUNK_BYTES >> unit_bytes.trailing_zeros();
    let source_lines = chunk * side..source.lines.count.min((chunk + 1) * side);
    bytemuck::cast(source_lines.rfold(0u128, |later, source_line| {
        let offset = source_line as usize * source.pitch + (line * unit_bytes) as usize;
        // SAFETY: the unit is in the matrix.
        later.unbounded_shl(8 * unit_bytes)
            | unsafe { load_unit(source.start.add(offset), unit_bytes) }
    }))
}

/// Wide units are read in halves, since a complex number is aligned only as its parts are.
///
/// # Safety
/// The unit must be valid, and aligned as its type is.
#[inline(always)]
unsafe fn load_unit(unit: *const u8, bytes: u32) -> u128 {
    // SAFETY: each load is of a part of the unit, at no more than its alignment.
    unsafe {
        let word = |index| u128::from(global::load(unit.cast::<u32>().add(index)));
        let double_word = |index| u128::from(global::load(unit.cast::<u64>().add(index)));
        match bytes {
            1 => global::load(unit).into(),
            2 => global::load(unit.cast::<u16>()).into(),
            4 => word(0),
            8 => word(0) | word(1) << 32,
            _ => double_word(0) | double_word(1) << 64,
        }
    }
}
