//! Loading k-tiles with `cp.async`, from rows that may lie anywhere in a matrix.

use core::array::from_fn;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Input, KMajor};
use falchion_arch::{async_copy, global, thread, warpgroup};
use falchion_core::{Element, ElementType};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{OperandTile, SharedOperand, SwizzledTile};

use super::{GlobalMatrix, Origin, StageLoad};

/// The bytes of one `cp.async`.
const VECTOR_BYTES: u32 = 16;
/// The threads that copy one 128-byte line side by side, and the lines that the warpgroup copies at once.
const THREADS_ACROSS: u32 = SwizzledTile::LINE_BYTES / VECTOR_BYTES;
const LINES_AT_ONCE: u32 = warpgroup::THREADS / THREADS_ACROSS;
/// The most rows that a thread copies from, which allows tiles of 256.
const MAX_ROWS: usize = 16;

/// Says where each row of A, or each column of B, is stored. It crosses the launch.
pub trait RowMap: Copy {
    /// Whether the stored matrix is the operand itself, and so must have its extent.
    const IS_IDENTITY: bool = false;

    /// The stored row that is row `mn` of this `batch` or group. One past the last reads as zeros.
    fn row(&self, batch: u32, mn: u32) -> u32;
}

/// The map of a dense operand.
#[derive(Clone, Copy, Debug, Default)]
pub struct SameRows;

impl RowMap for SameRows {
    const IS_IDENTITY: bool = true;

    #[inline(always)]
    fn row(&self, _: u32, mn: u32) -> u32 {
        mn
    }
}

/// The map of an operand whose rows an array in global memory names, for all batches and groups alike.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IndexedRows {
    indices: *const u32,
    len: u32,
}

impl IndexedRows {
    /// # Safety
    /// In each launch that uses the result, the `len` indices must be global memory.
    pub const unsafe fn new(indices: *const u32, len: u32) -> Self {
        Self { indices, len }
    }
}

impl RowMap for IndexedRows {
    #[inline(always)]
    fn row(&self, _: u32, mn: u32) -> u32 {
        // SAFETY: only one of the indices is read.
        unsafe { global::load_or_zero(self.indices.wrapping_add(mn as usize), mn < self.len) }
    }
}

/// Loads K-major tiles `T` with `cp.async`, from the rows of a matrix that `R` picks. Past any edge they hold
/// zeros.
#[derive(Debug)]
#[repr(C)]
#[doc(alias = "gather")]
pub struct CpAsync<T: OperandTile, R = SameRows> {
    matrix: GlobalMatrix<T::Element>,
    rows: R,
    /// Where the operand's M or N ends.
    end: u32,
}

/// One thread's rows of a tile, and its first column in the next k-tile.
#[derive(Debug)]
pub struct Cursor<T> {
    batch: *const T,
    /// Entries past the tile's rows are never read, and take no registers.
    rows: [u32; MAX_ROWS],
    column: u32,
}

impl<T: OperandTile, R> CpAsync<T, R> {
    const VECTOR: u32 = VECTOR_BYTES * 8 / T::Element::BITS;
    const ROWS: u32 = {
        assert!(
            !matches!(T::Element::TYPE, ElementType::Tf32),
            "`cp.async` cannot round `f32` to `tf32`: load such an operand with TMA"
        );
        assert!(
            T::MN.is_multiple_of(LINES_AT_ONCE) && T::MN / LINES_AT_ONCE <= MAX_ROWS as u32,
            "`CpAsync` loads tiles whose M or N is a multiple of 16, up to 256"
        );
        T::MN / LINES_AT_ONCE
    };

    /// The load of an operand whose M or N is `extent`, and whose `rows` lie in `matrix`.
    pub const fn new(matrix: GlobalMatrix<T::Element>, rows: R, extent: u32) -> Self {
        Self { matrix, rows, end: extent }
    }

    /// Where the calling thread's first vector lies in a tile.
    #[inline(always)]
    fn first_vector() -> PitchLinearCoord {
        let me = thread::thread_idx_x() % warpgroup::THREADS;
        PitchLinearCoord::new(me % THREADS_ACROSS * Self::VECTOR, me / THREADS_ACROSS)
    }
}

impl<T: OperandTile<Element: Input, Major = KMajor>, R: RowMap> StageLoad for CpAsync<T, R> {
    type View = SharedOperand<T>;
    type Cursor = Cursor<T::Element>;

    const STAGE_BYTES: u32 = {
        // A configuration reads this constant, so `cargo check` finds a tile that breaks the rules.
        _ = Self::ROWS;
        SharedOperand::<T>::LAYOUT.bytes()
    };
    const THREADS: u32 = warpgroup::THREADS;

    #[inline(always)]
    fn seek(&self, Origin { batch, mn, k, .. }: Origin) -> Self::Cursor {
        let (GlobalMatrix { start, batches, batch_stride, .. }, first) =
            (self.matrix, Self::first_vector());
        let row = |index: u32| {
            let mn = mn + first.strided + index * LINES_AT_ONCE;
            let is_inside = index < Self::ROWS && mn < self.end && batch < batches;
            if is_inside { self.rows.row(batch, mn) } else { u32::MAX }
        };
        Cursor {
            batch: start.wrapping_add(batch_stride.wrapping_mul(batch as usize)),
            rows: from_fn(
                #[inline(always)]
                |index| row(index as u32),
            ),
            column: k + first.contiguous,
        }
    }

    #[inline(always)]
    fn expected_bytes(&self, _: &Self::Cursor) -> u32 {
        0
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, at: &mut Self::Cursor, to: SharedPtr<u8>, _: Mbarrier) {
        let (layout, matrix) = (const { &SharedOperand::<T>::LAYOUT }, &self.matrix);
        // The swizzle repeats every 8 lines, so all of a thread's vectors lie at constant distances.
        let first = to.offset(layout.offset(Self::first_vector()));
        for panel in 0..T::K / layout.line_elements() {
            let column = (at.column + panel * layout.line_elements()) / Self::VECTOR * Self::VECTOR;
            let inside = matrix.columns.saturating_sub(column).min(Self::VECTOR);
            for index in 0..Self::ROWS {
                // Seeing that the row stays the same, the compiler would hold its address in two registers.
                let row = thread::opaque(at.rows[index as usize]);
                let bytes = if row < matrix.rows { inside * T::Element::BITS / 8 } else { 0 };
                let offset = matrix.ld.wrapping_mul(row as usize).wrapping_add(column as usize);
                let line = panel * T::MN + index * LINES_AT_ONCE;
                let to = first.offset(line * SwizzledTile::LINE_BYTES).cast::<[u32; 4]>();
                // SAFETY: the vector is aligned, and only its bytes inside the matrix are read.
                unsafe { async_copy::copy_prefix(to, at.batch.wrapping_add(offset).cast(), bytes) };
            }
        }
        at.column += T::K;
    }
}

impl<T: OperandTile, R: Copy> Clone for CpAsync<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: OperandTile, R: Copy> Copy for CpAsync<T, R> {}
