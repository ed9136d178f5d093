//! The data path of a mainloop without its products: an operand goes along K through a ring of
//! swizzled tiles, and comes out padded with zeros to whole tiles.

use falchion_arch::{Arch, Resources, kernel, shared, thread};
use falchion_core::typenum::U32;
use falchion_core::{Element, GemmCoord, Length, f16, u4};
use falchion_layout::{
    ColumnMajor, PitchLinearShape, RowMajor, TensorOpMultiplicand, TensorOpMultiplicandCongruous,
    TensorOpMultiplicandCrosswise,
};
use falchion_threadblock::thread_map::{
    PitchLinearStripminedThreadMap, PitchLinearWarpRakedThreadMap, ThreadMap, TileCoord, Warps,
};
use falchion_threadblock::tile_iterator::{
    GemmGlobalIterator, GemmOperand, Generic, OperandA, OperandB, Params, RegularTileIterator,
    SharedLayout, TileStoreIterator,
};

/// The extent of every instance's tile along each of M, N and K.
pub const TILE: u32 = 64;

const STAGES: u32 = 3;

/// An operand, and the packed matrix in the same order that one block copies it to.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Staging {
    /// The operand.
    pub operand: *const u8,
    /// The matrix's leading dimension.
    pub ld: u64,
    /// Room for `tiles` tiles along K.
    pub copy: *mut u8,
    /// The extent of the product.
    pub problem: GemmCoord,
    /// Where the first tile starts.
    pub origin: GemmCoord,
    /// How many tiles to walk, which may be more than K has.
    pub tiles: u32,
}

/// # Safety
/// The operand must suit [`GemmGlobalIterator::new`], and the copy be valid and aligned to 16 bytes.
#[inline(always)]
unsafe fn stage<In, Out, T, N, Operand, Storage>(job: &Staging)
where
    In: ThreadMap,
    Out: ThreadMap,
    T: Element,
    N: Length,
    Operand: GemmOperand,
    Storage: SharedLayout<In, T> + SharedLayout<Out, T>,
{
    let (thread, Staging { operand, ld, problem, origin, .. }) = (thread::thread_idx_x(), *job);
    // SAFETY: the caller vouches for the operand.
    let mut operand = unsafe {
        GemmGlobalIterator::<In, T, Operand>::new(operand.cast(), ld, problem, origin, thread)
    };
    let [height, width] = Operand::project(GemmCoord::new(TILE, TILE, job.tiles * TILE));
    // SAFETY: the caller vouches for the copy, and no two threads share an element of it.
    let mut copy = unsafe {
        TileStoreIterator::<Out, Generic<T>, Operand::Along>::new(
            job.copy.cast(),
            Params::pitch_linear(width.into()),
            TileCoord::new(1, height, width),
            TileCoord::default(),
            thread,
        )
    };
    let mut writer = RegularTileIterator::<In, T, Storage>::new(shared::base(), STAGES, thread);
    let mut reader = RegularTileIterator::<Out, T, Storage>::new(shared::base(), STAGES, thread);

    writer.store_and_advance(&operand.load_and_advance::<N>());
    for _ in 0..job.tiles {
        writer.store_and_advance(&operand.load_and_advance::<N>());
        thread::sync_threads();
        copy.store_and_advance(&reader.load_and_advance::<N>());
    }
}

type Tile = PitchLinearShape<TILE, TILE>;
type Raked<const LANES: u32, const ROWS: u32, const VECTOR: u32> =
    PitchLinearWarpRakedThreadMap<Tile, Warps<4, LANES, ROWS>, VECTOR>;
type Stripmined<const VECTOR: u32> = PitchLinearStripminedThreadMap<Tile, 128, VECTOR>;

const fn resources<T: Element>() -> Resources {
    Resources::new(Arch::Sm75, 128).with_shared_bytes(STAGES * TILE * TILE * T::BITS / 8)
}

kernel! {
    /// Row-major A of `f16`, read 16 bytes at a time.
    pub static STAGE_A_ROWS_F16: Kernel<Staging> {
        body: stage::<Raked<8, 4, 8>, Stripmined<8>, f16, U32, OperandA<RowMajor>, TensorOpMultiplicandCrosswise<16, 64>>,
        resources: resources::<f16>(),
    }
    /// Column-major A of `u8`, read a byte at a time.
    pub static STAGE_A_COLUMNS_U8: Kernel<Staging> {
        body: stage::<Raked<32, 1, 1>, Stripmined<2>, u8, U32, OperandA<ColumnMajor>, TensorOpMultiplicand<8, 64>>,
        resources: resources::<u8>(),
    }
    /// Row-major B of `f32`, read 8 bytes at a time.
    pub static STAGE_B_ROWS_F32: Kernel<Staging> {
        body: stage::<Raked<16, 2, 2>, Stripmined<4>, f32, U32, OperandB<RowMajor>, TensorOpMultiplicandCongruous<32, 32>>,
        resources: resources::<f32>(),
    }
    /// Column-major B of `u4`, read 4 bytes at a time.
    pub static STAGE_B_COLUMNS_U4: Kernel<Staging> {
        body: stage::<Raked<8, 4, 8>, Stripmined<32>, u4, U32, OperandB<ColumnMajor>, TensorOpMultiplicandCrosswise<4, 64>>,
        resources: resources::<u4>(),
    }
}
