//! An `f16` product with `f32` accumulators, from warp atoms on the tensor cores.

use falchion::arch::mma::F16F32M16N8K8;
use falchion::arch::wgmma::KMajor;
use falchion::arch::{Resources, shared, thread, warp};
use falchion::layout::PitchLinearShape;
use falchion::numbers::{MatrixCoord, typenum::U16};
use falchion::threadblock::thread_map::PitchLinearStripminedThreadMap;
use falchion::threadblock::tile_iterator::RegularTileIterator;
use falchion::warp::{Accumulator, Multiplicand, OperandTile, TensorOp, TiledMma, WarpMma};
use falchion::{Arch, f16, kernel};
#[cfg(not(target_arch = "nvptx64"))]
use falchion::{MatrixView, MatrixViewMut, Stream, runtime::Error};

use crate::simt_gemm::Product;

/// A block computes a square of D with this side, in k-tiles of `DEPTH`.
const SIDE: u32 = 64;
const DEPTH: u32 = 32;
/// Two warps by two.
const THREADS: u32 = 4 * warp::THREADS;
/// The elements in one access of 16 bytes.
const VECTOR: u32 = 8;

/// One warp's 32×32 of D: the 16×8 instruction, twice down and four times across.
type Mma = TensorOp<F16F32M16N8K8, 2, 4>;

/// A tile of A or of B. They are alike, since both have K contiguous.
struct Tile;

impl OperandTile for Tile {
    type Element = f16;
    type Major = KMajor;
    const MN: u32 = SIDE;
    const K: u32 = DEPTH;
}

type Map = PitchLinearStripminedThreadMap<PitchLinearShape<DEPTH, SIDE>, THREADS, VECTOR>;
type Reader = Multiplicand<Mma, Tile>;
/// Stores a tile in the swizzled layout that the reader expects.
type Writer = RegularTileIterator<Map, f16, Reader>;

/// # Safety
/// The product must be valid and in whole vectors, and the grid have one block for each tile.
#[inline(always)]
unsafe fn multiply_tile(product: &Product<f16>) {
    let thread = thread::thread_idx_x();
    let corner = MatrixCoord::new(thread::block_idx_x() * SIDE, thread::block_idx_y() * SIDE);
    let quarter = MatrixCoord::new(warp::index() / 2, warp::index() % 2) * Mma::EXTENT;

    // SAFETY: the caller vouches for the product.
    let (mut a, mut b) = unsafe { product.operands::<Map>(corner) };
    let (tile_a, tile_b) = (shared::base(), shared::base().byte_offset(Writer::STAGE_BYTES));
    let (writer_a, writer_b) = (Writer::new(tile_a, 1, thread), Writer::new(tile_b, 1, thread));
    let reader_a = Reader::new(tile_a.cast()).offset(quarter.row, 0);
    let reader_b = Reader::new(tile_b.cast()).offset(quarter.column, 0);

    let mut accumulator = Accumulator::<Mma>::zero();
    for _ in 0..product.extent.k.div_ceil(DEPTH) {
        writer_a.store(&a.load_and_advance::<U16>());
        writer_b.store(&b.load_and_advance::<U16>());
        thread::sync_threads();
        for step in 0..DEPTH / Mma::DEPTH {
            let fragments = Mma::load(reader_a, reader_b, step * Mma::DEPTH);
            Mma::multiply_add(&fragments, &mut accumulator);
        }
        thread::sync_threads();
    }

    let first = corner + quarter + Accumulator::<Mma>::thread_offset();
    for (value, &sum) in (0..).zip(accumulator.sums()) {
        // SAFETY: each accumulator is held by one thread.
        unsafe { product.store(first + Mma::value_offset(value), sum) };
    }
}

kernel! {
    static TENSOR_CORE_GEMM: Kernel<Product<f16>> {
        body: multiply_tile,
        resources: Resources::new(Arch::Sm75, THREADS).with_shared_bytes(2 * Writer::STAGE_BYTES),
    }
}

/// Queues D = A·B, where A and D are row-major and B is column-major.
///
/// K must be a multiple of 8, and each line of A and B must start at a multiple of 16 bytes.
#[cfg(not(target_arch = "nvptx64"))]
pub fn multiply(
    stream: &Stream,
    a: MatrixView<'_, f16>,
    b: MatrixView<'_, f16>,
    d: MatrixViewMut<'_, f32>,
) -> Result<(), Error> {
    let product = Product::new(stream, [a, b], d, VECTOR)?;
    // SAFETY: the product has just been checked, and the grid covers it.
    unsafe { TENSOR_CORE_GEMM.launch(stream, product.grid(SIDE), &product) }
}
