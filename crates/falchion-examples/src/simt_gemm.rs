//! An `f32` product from thread-level parts, shared memory and barriers.

mod product;

use falchion::arch::shared::{self, SharedPtr};
use falchion::arch::{Resources, thread};
use falchion::layout::PitchLinearShape;
use falchion::numbers::{MatrixCoord, typenum::U4};
use falchion::thread::{Fma, add_outer_product};
use falchion::threadblock::thread_map::{
    PitchLinearStripminedThreadMap, TransposePitchLinearThreadMapSimt,
};
use falchion::threadblock::tile_iterator::{RegularTileIterator, Skewed};
use falchion::{Arch, kernel};
#[cfg(not(target_arch = "nvptx64"))]
use falchion::{MatrixView, MatrixViewMut, Stream, runtime::Error};
pub(crate) use product::Product;

/// A block computes a square of D with this side, in k-tiles of `DEPTH`.
const SIDE: u32 = 64;
const DEPTH: u32 = 16;
/// A thread computes a square with this side.
const PATCH: u32 = 4;
const THREADS_ACROSS: u32 = SIDE / PATCH;
const THREADS: u32 = THREADS_ACROSS * THREADS_ACROSS;
/// The padding of a row in shared memory, which spreads a column over the banks.
const SKEW: u32 = 4;

/// A tile of A or B in global memory: `SIDE` lines, with K contiguous.
type Map = PitchLinearStripminedThreadMap<PitchLinearShape<DEPTH, SIDE>, THREADS>;
/// Stores a tile transposed, so that a thread's operands for one k are neighbours.
type Writer = RegularTileIterator<TransposePitchLinearThreadMapSimt<Map>, f32, Skewed<SKEW>>;

/// # Safety
/// The product must be valid, and the grid have one block for each tile.
#[inline(always)]
unsafe fn multiply_tile(product: &Product<f32>) {
    let thread = thread::thread_idx_x();
    let corner = MatrixCoord::new(thread::block_idx_x() * SIDE, thread::block_idx_y() * SIDE);
    let patch = MatrixCoord::new(thread / THREADS_ACROSS * PATCH, thread % THREADS_ACROSS * PATCH);

    // SAFETY: the caller vouches for the product.
    let (mut a, mut b) = unsafe { product.operands::<Map>(corner) };
    let (tile_a, tile_b) = (shared::base(), shared::base().byte_offset(Writer::STAGE_BYTES));
    let (writer_a, writer_b) = (Writer::new(tile_a, 1, thread), Writer::new(tile_b, 1, thread));

    let mut accumulators = [[0.0; PATCH as usize]; PATCH as usize];
    for _ in 0..product.extent.k.div_ceil(DEPTH) {
        writer_a.store(&a.load_and_advance::<U4>());
        writer_b.store(&b.load_and_advance::<U4>());
        thread::sync_threads(); // The tiles are whole.
        for k in 0..DEPTH {
            let (column, row) = (run(tile_a, k, patch.row), run(tile_b, k, patch.column));
            add_outer_product::<Fma<f32>, _, _>(&column, &row, &mut accumulators);
        }
        thread::sync_threads(); // Everyone is done with them.
    }

    for (row, accumulators) in (0..).zip(&accumulators) {
        for (column, &sum) in (0..).zip(accumulators) {
            // SAFETY: no two threads have the same patch.
            unsafe { product.store(corner + patch + MatrixCoord::new(row, column), sum) };
        }
    }
}

/// Loads a thread's operands for one `k`, from line `first` on, with one instruction.
#[inline(always)]
#[track_caller]
fn run(tile: SharedPtr<f32>, k: u32, first: u32) -> [f32; PATCH as usize] {
    tile.offset(k * (SIDE + SKEW) + first).cast().load()
}

kernel! {
    static SIMT_GEMM: Kernel<Product<f32>> {
        body: multiply_tile,
        resources: Resources::new(Arch::Sm75, THREADS).with_shared_bytes(2 * Writer::STAGE_BYTES),
    }
}

/// Queues D = A·B, where A and D are row-major and B is column-major.
#[cfg(not(target_arch = "nvptx64"))]
pub fn multiply(
    stream: &Stream,
    a: MatrixView<'_, f32>,
    b: MatrixView<'_, f32>,
    d: MatrixViewMut<'_, f32>,
) -> Result<(), Error> {
    let product = Product::new(stream, [a, b], d, 1)?;
    // SAFETY: the product has just been checked, and the grid covers it.
    unsafe { SIMT_GEMM.launch(stream, product.grid(SIDE), &product) }
}
