//! Two products in one kernel, on Hopper: D = relu(A·B0)·B1, where B0 has [`INNER`] columns.
//!
//! A block computes 128 whole rows of the first product, so it has all that the same rows of D need.
//! They stay in its registers, and never reach memory.

use falchion::arch::thread;
use falchion::arch::wgmma::{KMajor, MnMajor};
use falchion::numbers::MatrixCoord;
use falchion::numbers::functions::relu;
use falchion::threadblock::specialized::{
    Arena, Roles, TileRing, TileSource, TileTarget, TileWriter,
};
use falchion::warp::{Product, RegisterTile, Repeated, Tile, Wgmma};
#[cfg(not(target_arch = "nvptx64"))]
use falchion::{MatrixView, MatrixViewMut, Stream, runtime};
use falchion::{bf16, kernel};

/// The columns of B0, and the rows of B1.
pub const INNER: usize = 128;

/// The rows of a block, and of each of its warpgroups.
const M: usize = 128;
const ROWS: u32 = 64;
/// The depth of a k-tile of A, and the width of a tile of D.
const K: usize = 64;
const N: usize = 128;

type TileA = Tile<bf16, KMajor, M, K>;
type TileB0 = Tile<bf16, MnMajor, INNER, K>;
type TileB1 = Tile<bf16, MnMajor, N, INNER>;

type First = Repeated<Wgmma<bf16, INNER>, 1>;
type Second = Repeated<Wgmma<bf16, N>, 1>;

kernel! {
    static BACK_TO_BACK: Kernel<BackToBack> {
        body: BackToBack::run, resources: BackToBack::RESOURCES
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct BackToBack {
    a: TileSource<TileA>,
    b0: TileSource<TileB0>,
    b1: TileSource<TileB1>,
    d: TileTarget<bf16>,
    k_tiles: u32,
    n_tiles: u32,
}

struct Shared {
    a: TileRing<TileA, 4>,
    b0: TileRing<TileB0, 4>,
    b1: TileRing<TileB1, 2>,
    d: TileWriter<bf16, N>,
}

impl Roles for BackToBack {
    type Shared = Shared;

    const CONSUMERS: u32 = M as u32 / ROWS;
    const SHARED_BYTES: u32 = TileRing::<TileA, 4>::shared_bytes()
        + TileRing::<TileB0, 4>::shared_bytes()
        + TileRing::<TileB1, 2>::shared_bytes()
        + TileWriter::<bf16, N>::shared_bytes(Self::CONSUMERS);

    #[inline(always)]
    fn share(arena: &mut Arena) -> Shared {
        Shared {
            a: TileRing::new(arena),
            b0: TileRing::new(arena),
            b1: TileRing::new(arena),
            d: TileWriter::new(arena),
        }
    }

    #[inline(always)]
    fn produce(&self, mut shared: Shared) {
        let row = thread::block_idx_x() * M as u32;
        for k_tile in 0..self.k_tiles {
            shared.a.load(&self.a, 0, MatrixCoord::new(row, k_tile * K as u32));
            shared.b0.load(&self.b0, 0, MatrixCoord::new(k_tile * K as u32, 0));
        }
        for n_tile in 0..self.n_tiles {
            shared.b1.load(&self.b1, 0, MatrixCoord::new(0, n_tile * N as u32));
        }
    }

    #[inline(always)]
    fn consume(&self, mut shared: Shared, consumer: u32) {
        let mut first = Product::<First>::zero();
        // Tiles are read after their product is issued, so they are released one k-tile late.
        let mut being_read = None;
        for _ in 0..self.k_tiles {
            let (a, b0) = (shared.a.wait(), shared.b0.wait());
            first.add(a.operand().offset(consumer * ROWS, 0), b0.operand());
            first.wait_for_earlier();
            if let Some((a, b0)) = being_read.replace((a, b0)) {
                shared.a.release(a);
                shared.b0.release(b0);
            }
        }

        let mut accumulators = first.finish();
        accumulators.update_by_place(|_, sum| relu(sum));
        let hidden = RegisterTile::<bf16, INNER>::round(&accumulators);

        let row = thread::block_idx_x() * M as u32;
        for n_tile in 0..self.n_tiles {
            let b1 = shared.b1.wait();
            let accumulators = Product::<Second>::of(&hidden, b1.operand()).finish();
            shared.b1.release(b1);
            let corner = MatrixCoord::new(row, n_tile * N as u32);
            shared.d.store(&RegisterTile::round(&accumulators), &self.d, 0, corner);
        }
        shared.d.finish();
    }
}

/// Queues D = relu(A·B0)·B1. Accumulators are in `f32`, and relu(A·B0) is rounded to `bf16`.
///
/// A is m×k, B0 is k×[`INNER`], B1 is [`INNER`]×n and D is m×n, where n is a multiple of 8. All are
/// row-major, with rows that start at multiples of 16 bytes, as a `DeviceMatrix`'s do.
#[cfg(not(target_arch = "nvptx64"))]
pub fn back_to_back(
    stream: &Stream,
    a: MatrixView<'_, bf16>,
    b0: MatrixView<'_, bf16>,
    b1: MatrixView<'_, bf16>,
    d: MatrixViewMut<'_, bf16>,
) -> runtime::Result<()> {
    let (m, k, n) = (a.rows(), a.columns(), b1.columns());
    for (name, matrix, rows, columns) in
        [("B0", b0, k, INNER), ("B1", b1, INNER, n), ("D", d.view(), m, n)]
    {
        if (matrix.rows(), matrix.columns()) != (rows, columns) {
            let has = format!("{}×{}", matrix.rows(), matrix.columns());
            let flaw = format!("{name} is {has}, but must be {rows}×{columns}");
            return Err(runtime::Error::InvalidView(flaw));
        }
    }
    BACK_TO_BACK.check(stream.device())?;
    if m == 0 || n == 0 {
        return Ok(());
    }
    let params = BackToBack {
        a: TileSource::new(stream, "A", a, 1)?,
        b0: TileSource::new(stream, "B0", b0, 1)?,
        b1: TileSource::new(stream, "B1", b1, 1)?,
        d: TileTarget::new(stream, "D", d, 1)?,
        k_tiles: k.div_ceil(K) as u32,
        n_tiles: n.div_ceil(N) as u32,
    };
    // SAFETY: the kernel reaches global memory only through maps that were just made for this stream.
    unsafe { BACK_TO_BACK.launch(stream, [m.div_ceil(M) as u32, 1, 1], &params) }
}
