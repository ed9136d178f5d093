//! Gathering the columns of a matrix of 16-bit elements, for a weight whose columns were reordered.

use falchion_arch::{Arch, Resources, global, kernel, thread};

const THREADS: u32 = 256;
/// The rows that a thread copies with the same two indices.
const ROWS: u32 = 4;

/// A copy whose column j is column `order[j]` of the source, or zeros if the source has no such column.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GatherColumns {
    /// The source's rows and columns, and its batches.
    extent: [u32; 3],
    /// The length of the order.
    columns: u32,
    /// The source's strides, for the same three.
    strides: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    copy: GatherColumns,
    source: *const u16,
    order: *const u32,
    result: *mut u16,
}

impl GatherColumns {
    /// The copy with so many `columns` of a source that has these rows, columns and batches, and `strides` for each.
    pub const fn new(extent: [u32; 3], strides: [usize; 3], columns: u32) -> Self {
        Self { extent, columns, strides }
    }

    /// The elements from one row of the result to the next, which are whole lines of L2.
    #[inline(always)]
    pub const fn ld(&self) -> usize {
        self.columns.next_multiple_of(64) as usize
    }

    /// The elements from one batch of the result to the next.
    #[inline(always)]
    pub const fn batch_stride(&self) -> usize {
        self.ld() * self.extent[0] as usize
    }

    /// The length of the result.
    pub const fn bytes(&self) -> usize {
        self.batch_stride().saturating_mul(2 * self.extent[2] as usize)
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl GatherColumns {
    /// Queues the copy. None of its extents may be 0.
    ///
    /// # Safety
    /// The source and the order must be readable on `stream`, and `result` must be [`bytes`](Self::bytes) of its memory,
    /// aligned to 4, that nothing else uses meanwhile.
    pub unsafe fn run(
        &self,
        source: *const u16,
        order: *const u32,
        result: *mut u16,
        stream: &falchion_runtime::Stream,
    ) -> falchion_runtime::Result<()> {
        let [down, deep] =
            [self.extent[0].div_ceil(ROWS), self.extent[2]].map(|it| it.min(u16::MAX.into()));
        let grid = [self.columns.div_ceil(2 * THREADS), down, deep];
        // SAFETY: the caller vouches for the memory.
        unsafe {
            GATHER_COLUMNS.launch(stream, grid, &Params { copy: *self, source, order, result })
        }
    }

    /// Has the driver compile the copy's kernel for `device` now, instead of on its first use.
    pub fn load(device: &falchion_runtime::Device) -> falchion_runtime::Result<()> {
        GATHER_COLUMNS.resident_clusters(device).map(drop)
    }
}

/// # Safety
/// As for [`GatherColumns::run`].
#[inline(always)]
unsafe fn gather(&Params { ref copy, source, order, result }: &Params) {
    let (&GatherColumns { extent: [rows, columns, batches], strides, .. }, mut batch) =
        (copy, thread::block_idx_z());
    let column = 2 * thread::index_1d();
    // A kernel may read whole vectors, so the padding of each row is written too.
    if column as usize >= copy.ld() {
        return;
    }
    let mut from = [u32::MAX; 2];
    for (step, from) in (column..).zip(&mut from) {
        if step < copy.columns {
            // SAFETY: it is a step of the order.
            *from = unsafe { global::load(order.add(step as usize)) };
        }
    }
    while batch < batches {
        let mut first = thread::block_idx_y() * ROWS;
        while first < rows {
            let mut pairs = [[0; 2]; ROWS as usize];
            for (row, pair) in (first..).zip(&mut pairs) {
                let line =
                    source.wrapping_add(batch as usize * strides[2] + row as usize * strides[0]);
                for (value, &from) in pair.iter_mut().zip(&from) {
                    let place = line.wrapping_add((from as usize).wrapping_mul(strides[1]));
                    // SAFETY: only the source's elements are read.
                    *value =
                        unsafe { global::load_or_zero(place, (row < rows) & (from < columns)) };
                }
            }
            for (row, &pair) in (first..).zip(&pairs) {
                let at = batch as usize * copy.batch_stride()
                    + row as usize * copy.ld()
                    + column as usize;
                // SAFETY: the result's rows are padded to whole pairs.
                unsafe {
                    global::store_if(result.wrapping_add(at).cast::<[u16; 2]>(), pair, row < rows)
                };
            }
            first += thread::grid_dim_y() * ROWS;
        }
        batch += thread::grid_dim_z();
    }
}

kernel! {
    static GATHER_COLUMNS: Kernel<Params> { body: gather, resources: Resources::new(Arch::Sm80, THREADS) }
}
