//! Copies a matrix into its transpose, tile by tile through skewed shared memory.

use falchion_arch::{Arch, Resources, kernel, shared, thread};
use falchion_core::typenum::{U16, U32};
use falchion_core::{Array, Element, Length};
use falchion_layout::PitchLinearShape;
use falchion_threadblock::thread_map::{
    NarrowedThreadMap, PitchLinearStripminedThreadMap, ThreadMap, TileCoord,
    TransposePitchLinearThreadMapSimt,
};
use falchion_threadblock::tile_iterator::{
    AlongH, AlongW, Global, Params, RegularTileIterator, Skewed, TileLoadIterator,
    TileStoreIterator,
};

/// Two row-major matrices.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transpose {
    /// The matrix that is read.
    pub source: *const u8,
    /// The source's leading dimension.
    pub source_ld: u64,
    /// The matrix that is written.
    pub destination: *mut u8,
    /// The destination's leading dimension.
    pub destination_ld: u64,
    /// The source's rows.
    pub rows: u32,
    /// The source's columns.
    pub columns: u32,
    /// How many tiles each block walks along the source's rows.
    pub tiles_per_block: u32,
}

/// The rows, and the columns, of a tile.
pub const SIDE: u32 = 64;

/// With two stages, one barrier for each tile keeps its writers clear of the last tile's readers.
const STAGES: u32 = 2;

type Tile<const THREADS: u32, const VECTOR: u32> =
    PitchLinearStripminedThreadMap<PitchLinearShape<SIDE, SIDE>, THREADS, VECTOR>;
type Writer<Map, T, const SKEW: u32> =
    RegularTileIterator<TransposePitchLinearThreadMapSimt<Map>, T, Skewed<SKEW>>;
type Reader<Map, T, const SKEW: u32> = RegularTileIterator<NarrowedThreadMap<Map>, T, Skewed<SKEW>>;

/// # Safety
/// The matrices must be valid and apart, and their addresses, leading dimensions and extents whole
/// vectors of `Map`.
#[inline(always)]
unsafe fn transpose<Map: ThreadMap, T: Element, N: Length, const SKEW: u32>(job: &Transpose) {
    let thread = thread::thread_idx_x();
    // Blocks that run together write neighbouring parts of a row, which is faster than reading them.
    let row = thread::block_idx_x() * SIDE;
    let column = thread::block_idx_y() * job.tiles_per_block * SIDE;

    // SAFETY: the caller vouches for the source.
    let mut source = unsafe {
        TileLoadIterator::<Map, Global<T>, AlongW>::new(
            job.source.cast(),
            Params::pitch_linear(job.source_ld),
            TileCoord::new(1, job.rows, job.columns),
            TileCoord::new(0, row, column),
            thread,
        )
    };
    // SAFETY: the caller vouches for the destination, and no two threads share an element of it.
    let mut destination = unsafe {
        TileStoreIterator::<Map, Global<T>, AlongH>::new(
            job.destination.cast(),
            Params::pitch_linear(job.destination_ld),
            TileCoord::new(1, job.columns, job.rows),
            TileCoord::new(0, column, row),
            thread,
        )
    };
    let mut writer = Writer::<Map, T, SKEW>::new(shared::base(), STAGES, thread);
    let mut reader = Reader::<Map, T, SKEW>::new(shared::base(), STAGES, thread);

    for _ in 0..job.tiles_per_block {
        let mut fragment = Array::<T, N>::ZERO;
        source.load_and_advance(&mut fragment);
        writer.store_and_advance(&fragment);
        thread::sync_threads();
        destination.store_and_advance(&reader.load_and_advance::<N>());
    }
}

macro_rules! instances {
    ($(
        $(#[$doc:meta])*
        $name:ident: $threads:literal threads, [$element:ty; $len:ty] by $vector:literal, skew $skew:literal;
    )*) => {
        kernel! {$(
            $(#[$doc])*
            pub static $name: Kernel<Transpose> {
                body: transpose::<Tile<$threads, $vector>, $element, $len, $skew>,
                resources: Resources::new(Arch::Sm75, $threads).with_shared_bytes(
                    STAGES * Reader::<Tile<$threads, $vector>, $element, $skew>::STAGE_BYTES,
                ),
            }
        )*}
    };
}

// Each skew is one bank.
instances! {
    /// Moves 32-bit elements four at a time.
    TRANSPOSE_32_BY_VECTOR: 256 threads, [u32; U16] by 4, skew 1;
    /// Moves 32-bit elements one by one.
    TRANSPOSE_32_BY_ELEMENT: 256 threads, [u32; U16] by 1, skew 1;
    /// Moves 16-bit elements eight at a time.
    TRANSPOSE_16_BY_VECTOR: 128 threads, [u16; U32] by 8, skew 2;
    /// Moves 16-bit elements one by one.
    TRANSPOSE_16_BY_ELEMENT: 128 threads, [u16; U32] by 1, skew 2;
}
