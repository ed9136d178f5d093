//! Copies a matrix tile by tile: a kernel, its launch, and the tile iterators.

use falchion::arch::{Resources, thread};
use falchion::layout::PitchLinearShape;
use falchion::numbers::{Array, typenum::U8};
use falchion::threadblock::thread_map::{PitchLinearStripminedThreadMap, TileCoord};
use falchion::threadblock::tile_iterator::{
    AlongW, Global, Params, TileLoadIterator, TileStoreIterator,
};
use falchion::{Arch, kernel};
#[cfg(not(target_arch = "nvptx64"))]
use falchion::{MatrixView, MatrixViewMut, Stream, gemm::MAX_EXTENT, runtime::Error};

const TILE_ROWS: u32 = 8;
const TILE_COLUMNS: u32 = 128;
const THREADS: u32 = 128;

/// Neighbouring threads take neighbouring elements of a row.
type Map = PitchLinearStripminedThreadMap<PitchLinearShape<TILE_COLUMNS, TILE_ROWS>, THREADS>;
/// One thread's share of a tile, in registers.
type Fragment = Array<f32, U8>;

/// Two row-major matrices of one extent.
#[derive(Clone, Copy)]
#[repr(C)]
struct TileCopy {
    source: *const f32,
    source_ld: u64,
    destination: *mut f32,
    destination_ld: u64,
    extent: TileCoord,
}

/// Each block walks along its own band of rows.
///
/// # Safety
/// Both matrices must be valid, and apart.
#[inline(always)]
unsafe fn copy_band(job: &TileCopy) {
    let thread = thread::thread_idx_x();
    let origin = TileCoord::new(0, thread::block_idx_x() * TILE_ROWS, 0);

    let params = Params::<Map, AlongW>::pitch_linear(job.source_ld);
    // SAFETY: the caller vouches for the source.
    let mut source: TileLoadIterator<_, Global<f32>, _> =
        unsafe { TileLoadIterator::new(job.source, params, job.extent, origin, thread) };

    let params = Params::<Map, AlongW>::pitch_linear(job.destination_ld);
    // SAFETY: the caller vouches for the destination, and no two threads share an element.
    let mut destination: TileStoreIterator<_, Global<f32>, _> =
        unsafe { TileStoreIterator::new(job.destination, params, job.extent, origin, thread) };

    for _ in 0..job.extent.w.div_ceil(TILE_COLUMNS) {
        let mut fragment = Fragment::ZERO;
        source.load_and_advance(&mut fragment);
        destination.store_and_advance(&fragment);
    }
}

kernel! {
    static TILE_COPY: Kernel<TileCopy> {
        body: copy_band,
        resources: Resources::new(Arch::Sm75, THREADS),
    }
}

/// Queues a copy of one row-major matrix into another of the same extent.
#[cfg(not(target_arch = "nvptx64"))]
pub fn copy(
    stream: &Stream,
    source: MatrixView<'_, f32>,
    mut destination: MatrixViewMut<'_, f32>,
) -> Result<(), Error> {
    let refuse = |reason| Err(Error::InvalidView(reason));
    let (rows, columns, target) = (source.rows(), source.columns(), destination.view());
    if (target.rows(), target.columns()) != (rows, columns) {
        let has = format!("{}×{}", target.rows(), target.columns());
        return refuse(format!("the destination is {has}, but must be {rows}×{columns}"));
    }
    if source.column_stride() != 1 || target.column_stride() != 1 {
        return refuse("both matrices must be row-major".to_owned());
    }
    if rows.max(columns) > MAX_EXTENT {
        return refuse(format!("{rows}×{columns} is too large: the limit is {MAX_EXTENT}"));
    }

    let job = TileCopy {
        source_ld: source.row_stride() as u64,
        destination_ld: target.row_stride() as u64,
        source: source.device_ptr(stream)?,
        destination: destination.device_ptr_mut(stream)?,
        extent: TileCoord::new(1, rows as u32, columns as u32),
    };
    // SAFETY: the views are valid, and the destination is borrowed exclusively.
    unsafe { TILE_COPY.launch(stream, [job.extent.h.div_ceil(TILE_ROWS), 1, 1], &job) }
}
