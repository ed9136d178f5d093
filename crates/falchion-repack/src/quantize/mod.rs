//! Rounding a matrix to `e4m3`, with a scale for each 128 elements of a row.

#[cfg(not(target_arch = "nvptx64"))]
mod host;

use bytemuck::{Pod, cast, cast_slice_mut};
use falchion_arch::{Arch, Resources, constants, dependent, global, kernel, thread, warp};
use falchion_core::typenum::U8;
use falchion_core::{
    Array, ElementType, FastDivmod, Real, Rounding, Saturation, bf16, e4m3, f16, math,
};

#[cfg(not(target_arch = "nvptx64"))]
pub use self::host::{Quantize, RawQuantize};

/// The elements that share a scale.
const BLOCK: u32 = 128;
/// The lanes that share a block, and the elements of each.
const LANES: u32 = 16;
const RUN: u32 = BLOCK / LANES;
/// The blocks that a thread has in flight.
const DEPTH: u32 = 4;
const THREADS: u32 = 256;

/// The largest `e4m3`.
const LARGEST_CODE: f32 = 448.0;
/// A block's largest magnitude counts as at least this, so that a block of zeros has a finite scale.
const LEAST_MAGNITUDE: f32 = 1e-4;

constants! {
    const SOURCE: ElementType = [ElementType::Bf16, ElementType::F16, ElementType::F32];
    /// Whether each lane's elements and codes are whole, aligned vectors.
    const HAS_VECTORS: bool = [true, false];
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Params {
    /// The addresses of the source, the codes and the scales, and their row and column strides.
    starts: [usize; 3],
    strides: [[usize; 2]; 3],
    rows: u32,
    columns: u32,
    blocks_per_row: FastDivmod,
    has_powers_of_two: bool,
}

impl Params {
    #[inline(always)]
    fn place<T>(&self, matrix: usize, row: u32, column: u32) -> *mut T {
        let [down, across] = self.strides[matrix];
        (self.starts[matrix] as *mut T).wrapping_add(row as usize * down + column as usize * across)
    }

    /// The row, and the first column, of the calling lane's elements in its block with this `index`.
    #[inline(always)]
    fn position(&self, index: u32) -> (u32, u32) {
        let block = (thread::block_idx_x() * DEPTH + index) * (THREADS / LANES)
            + thread::thread_idx_x() / LANES;
        let (row, block) = self.blocks_per_row.divmod(block);
        (row, block * BLOCK + thread::thread_idx_x() % LANES * RUN)
    }

    #[inline(always)]
    fn contains(&self, row: u32, column: u32) -> bool {
        (row < self.rows) & (column < self.columns)
    }

    /// # Safety
    /// The source must be readable, and hold `T`.
    #[inline(always)]
    unsafe fn load<T: Real + Pod>(&self, (row, column): (u32, u32)) -> Array<T, U8> {
        let mut run = Array::<T, U8>::ZERO;
        // SAFETY: only the source's elements are read.
        unsafe {
            if HAS_VECTORS.get() {
                let first = self.place::<T>(0, row, column).cast::<[u8; 16]>();
                for (index, vector) in cast_slice_mut(run.as_mut_slice()).iter_mut().enumerate() {
                    *vector =
                        global::load_or_zero(first.wrapping_add(index), self.contains(row, column));
                }
            } else {
                for (column, value) in (column..).zip(run.as_mut_slice()) {
                    *value = global::load_or_zero(
                        self.place(0, row, column),
                        self.contains(row, column),
                    );
                }
            }
        }
        run
    }

    /// # Safety
    /// The codes and the scales must be writable.
    #[inline(always)]
    unsafe fn store(&self, (row, column): (u32, u32), values: Array<f32, U8>) {
        let mut largest =
            values.iter().fold(LEAST_MAGNITUDE, |largest, it| math::max(largest, math::abs(it)));
        for step in 0..LANES.ilog2() {
            largest =
                math::max(largest, cast(warp::shuffle(cast(largest), warp::lane_id() ^ 1 << step)));
        }
        let scale = largest / LARGEST_CODE;
        // A carry from the fraction rounds the exponent up.
        let rounded = f32::from_bits((scale.to_bits() + 0x7f_ffff) & 0x7f80_0000);
        let scale = if self.has_powers_of_two { rounded } else { scale };
        let codes = (values * Array::splat(1.0 / scale))
            .convert_with::<e4m3>(Rounding::NearestEven, Saturation::Clamp);

        let is_inside = self.contains(row, column);
        // SAFETY: only elements of the two matrices are written, each by one thread.
        unsafe {
            global::store_if(
                self.place(2, row, column / BLOCK),
                scale,
                is_inside & column.is_multiple_of(BLOCK),
            );
            if HAS_VECTORS.get() {
                global::store_if(
                    self.place::<e4m3>(1, row, column).cast::<[u8; 8]>(),
                    cast(codes),
                    is_inside,
                );
            } else {
                for index in 0..RUN {
                    let (code, column) =
                        ((cast::<_, u64>(codes) >> (8 * index)) as u8, column + index);
                    global::store_if(self.place(1, row, column), code, self.contains(row, column));
                }
            }
        }
    }
}

/// # Safety
/// The matrices must be valid, and the source must hold the type that the kernel was loaded for.
#[inline(always)]
unsafe fn quantize(params: &Params) {
    dependent::wait_for_previous();
    dependent::let_next_start();
    // SAFETY: the conditions are the same.
    unsafe {
        match SOURCE.get() {
            ElementType::Bf16 => quantize_from::<bf16>(params),
            ElementType::F16 => quantize_from::<f16>(params),
            _ => quantize_from::<f32>(params),
        }
    }
}

#[inline(always)]
unsafe fn quantize_from<T: Real + Pod>(params: &Params) {
    let mut runs = [Array::<T, U8>::ZERO; DEPTH as usize];
    // SAFETY: the conditions are those of `quantize`.
    unsafe {
        for (index, run) in (0..).zip(&mut runs) {
            *run = params.load(params.position(index));
        }
        for (index, run) in (0..).zip(&runs) {
            params.store(params.position(index), run.convert());
        }
    }
}

kernel! {
    static QUANTIZE: Kernel<Params> { body: quantize, resources: Resources::new(Arch::Sm90a, THREADS) }
}
