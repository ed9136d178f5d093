//! A packed weight in global memory, and the runs of it that a tile needs.

use falchion_arch::{constants, global};

use crate::Planes;

constants! {
    /// Whether the weight's first half of rows is a gate's, and takes turns with the second in the product's columns.
    pub const IS_STACKED: bool = [false, true];
}

/// Batches of a packed weight in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GlobalWeight {
    pub(crate) start: *const u8,
    /// The bytes from one batch to the next.
    pub(crate) batch_stride: usize,
    /// The bytes from a batch's start to the factors of its rows.
    pub(crate) factors: usize,
    pub(crate) rows: u32,
}

/// Bytes that are contiguous both in global memory and in a stage.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Where the run starts in its block.
    pub from: usize,
    /// Where it starts in the stage.
    pub to: u32,
    /// Its length, which is a multiple of 16. It is 0 past the weight's rows.
    pub bytes: u32,
}

impl GlobalWeight {
    /// A weight without rows.
    pub const EMPTY: Self = Self { start: core::ptr::null(), batch_stride: 0, factors: 0, rows: 0 };

    /// Where block number `index` of this `batch` starts.
    #[inline(always)]
    pub fn block(&self, planes: Planes, batch: u32, index: u32) -> *const u8 {
        self.batch(batch).wrapping_add(index as usize * self.block_bytes(planes))
    }

    /// The bytes from one block to the next.
    #[inline(always)]
    pub fn block_bytes(&self, planes: Planes) -> usize {
        self.padded_rows() as usize * planes.row_bytes() as usize
    }

    /// The runs that a tile takes at least: one, or one from each half of a [stacked](IS_STACKED) weight.
    #[inline(always)]
    pub fn least_runs() -> u32 {
        1 + u32::from(IS_STACKED.get())
    }

    /// Number `index` of the one or two `runs` of a tile of `tile_rows`, which starts at the product's column `first`.
    #[inline(always)]
    pub fn run(&self, planes: Planes, [first, tile_rows]: [u32; 2], index: u32, runs: u32) -> Run {
        let (rows, early) = (tile_rows / runs, self.early_rows(index));
        let row = self.row_of(if IS_STACKED.get() { first + index } else { first + index * rows })
            - early;
        let count = self
            .padded_rows()
            .saturating_sub(row)
            .min(rows + early.next_multiple_of(Planes::PANEL_ROWS));
        let bytes = planes.row_bytes();
        Run { from: row as usize * bytes as usize, to: index * rows * bytes, bytes: count * bytes }
    }

    /// The factor of the row that makes this `column` of the product, or 0 past the last.
    #[inline(always)]
    #[track_caller]
    pub fn factor(&self, batch: u32, column: u32) -> f32 {
        let factors = self.batch(batch).wrapping_add(self.factors).cast::<f32>();
        // SAFETY: a quantised weight has a factor for each row, and whoever made `self` vouched for its memory.
        unsafe {
            let place = factors.wrapping_add(self.row_of(column) as usize);
            global::load_or_zero(place, column < self.rows)
        }
    }

    /// The rows by which the run of a tile's `half` starts early, with a whole panel.
    #[inline(always)]
    pub(super) fn early_rows(&self, half: u32) -> u32 {
        if IS_STACKED.get() { half * (self.rows / 2 % Planes::PANEL_ROWS) } else { 0 }
    }

    #[inline(always)]
    fn row_of(&self, column: u32) -> u32 {
        if IS_STACKED.get() { column % 2 * (self.rows / 2) + column / 2 } else { column }
    }

    #[inline(always)]
    fn padded_rows(&self) -> u32 {
        self.rows.next_multiple_of(Planes::PANEL_ROWS)
    }

    #[inline(always)]
    fn batch(&self, batch: u32) -> *const u8 {
        self.start.wrapping_add(batch as usize * self.batch_stride)
    }
}
