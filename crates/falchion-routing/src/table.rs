//! Making a schedule's table from the sizes of its groups.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::short::THREADS;
use falchion_arch::short_kernel;
use falchion_arch::{global, thread};
use falchion_threadblock::scheduler::PatchRow;

use crate::scan::{Prefix, SCAN_WORDS, scan};

/// The words of a group's shape, of which m is the first and k the third.
const SHAPE_WORDS: usize = 8;

/// What the groups of a product differ in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Grouping {
    /// They follow each other along M.
    Rows,
    /// They follow each other along K, and each has all rows of a D of its own.
    Terms,
    /// Each is a product of its own, with eight words that start with its m, n and k.
    Shapes,
}

/// The table of a product's groups, for one kernel's patches. One block makes it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GroupTable {
    /// What the groups differ in.
    pub grouping: Grouping,
    /// The number of groups.
    pub count: u32,
    /// Whether the groups are given by their ends, as `i32`, and not by their sizes.
    pub is_cumulative: bool,
    /// Whether the rows after the last group are one more, which has no terms.
    pub has_rest: bool,
    /// The product's M, where all groups are cut off.
    pub rows: u32,
    /// Its K, likewise.
    pub terms: u32,
    /// The rows of a patch.
    pub patch_rows: u32,
    /// The rows of patches that a band should have about.
    pub band_height: u32,
    /// The terms of a k-tile.
    pub tile_k: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    table: GroupTable,
    len: u32,
    source: *const u32,
    entries: *mut PatchRow,
    end: *mut u32,
    sizes: *mut u32,
}

/// A group's first row and the end of its rows, and the same for its terms.
type Span = [u32; 4];

impl Params {
    /// The span of the calling thread's `group`. `end` moves past those of all threads.
    ///
    /// # Safety
    /// As for [`GroupTable::run`].
    #[inline(always)]
    unsafe fn span(&self, group: u32, end: &mut u32, scratch: SharedPtr<u32>) -> Span {
        let GroupTable { grouping, count, is_cumulative, has_rest, rows, terms, .. } = self.table;
        // SAFETY: only the groups' words are read.
        let word = |index: usize| unsafe {
            global::load_or_zero(self.source.wrapping_add(index), group < count)
        };
        if grouping == Grouping::Shapes {
            let first = group as usize * SHAPE_WORDS;
            return [0, word(first).min(rows), 0, word(first + 2).min(terms)];
        }
        let (limit, given) =
            (if grouping == Grouping::Rows { rows } else { terms }, word(group as usize));
        let join = |first: u32, second: u32| {
            if is_cumulative { first.max(second) } else { first + second }.min(limit)
        };
        let own = if is_cumulative && given.cast_signed() < 0 { 0 } else { given.min(limit) };
        let own = if has_rest && group == count { limit } else { own };
        let Prefix { before, total } = scan(*end, own, join, scratch);
        *end = total;
        let after = join(before, own);
        // SAFETY: each group's size is its own thread's.
        unsafe {
            let is_wanted = !self.sizes.is_null() & (group < count);
            global::store_if(self.sizes.wrapping_add(group as usize), after - before, is_wanted);
        }
        match (grouping, group < count) {
            (Grouping::Rows, is_given) => [before, after, 0, if is_given { terms } else { 0 }],
            (_, is_given) => [0, if is_given { rows } else { 0 }, before, after],
        }
    }

    /// The entry for row of patches number `index` of the `group` with this span.
    #[inline(always)]
    fn entry(&self, group: u32, [start, row_end, first_term, end]: Span, index: u32) -> PatchRow {
        let GroupTable { patch_rows, band_height, tile_k, .. } = self.table;
        // Each band reads all of B, so the last one should be no shorter than need be.
        let down = divide_up(row_end - start, patch_rows);
        let height = divide_up(down, (down + band_height / 2) / band_height.max(1)).max(1);
        let first = index / height * height;
        PatchRow {
            group,
            band_start: start + first * patch_rows,
            row_end,
            band_height: height.min(down - first),
            place: index - first,
            terms: [first_term, end],
            k_tiles: divide_up(end - first_term, tile_k),
        }
    }
}

/// A divisor of 0 counts as 1.
#[inline(always)]
fn divide_up(dividend: u32, divisor: u32) -> u32 {
    dividend.div_ceil(divisor.max(1))
}

/// Each round takes a group for each thread. The threads then share out those groups' entries, and search for their groups.
///
/// # Safety
/// As for [`GroupTable::run`].
#[inline(always)]
unsafe fn list(params: &Params) {
    let (GroupTable { count, has_rest, patch_rows, .. }, me) =
        (params.table, thread::thread_idx_x());
    let spans = shared::base::<Span>();
    let firsts = spans.offset(THREADS).cast::<u32>();
    let scratch = firsts.offset(THREADS);
    let (mut first_group, mut end, mut listed) = (0, 0, 0);
    while first_group < count + u32::from(has_rest) {
        // SAFETY: the conditions are the same.
        let span = unsafe { params.span(first_group + me, &mut end, scratch) };
        let Prefix { before, total } =
            scan(listed, divide_up(span[1] - span[0], patch_rows), |a, b| a + b, scratch);
        spans.offset(me).store(span);
        firsts.offset(me).store(before);
        thread::sync_threads();

        let mut number = listed + me;
        while number < total {
            let mut owner = 0;
            for step in (0..THREADS.ilog2()).rev() {
                owner += u32::from(firsts.offset(owner + (1 << step)).load() <= number) << step;
            }
            let index = number - firsts.offset(owner).load();
            let entry = params.entry(first_group + owner, spans.offset(owner).load(), index);
            // SAFETY: no sizes make more entries than the table has.
            unsafe { entry.store(params.entries.add(number as usize)) };
            number += THREADS;
        }
        (first_group, listed) = (first_group + THREADS, total);
    }
    let mut number = listed + me;
    // SAFETY: each entry, and the end, is one thread's.
    unsafe {
        while number < params.len {
            PatchRow::default().store(params.entries.add(number as usize));
            number += THREADS;
        }
        global::store_if(params.end, end, me == 0);
    }
}

short_kernel!(pub(crate) static LIST [LIST_GROUPS, LIST_GROUPS_DEPENDENT]: Params = list, shared: 4 * (5 * THREADS + SCAN_WORDS));

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_runtime::{Device, Result, Stream};

    use super::{GroupTable, Grouping, LIST, Params, PatchRow};

    impl GroupTable {
        /// The most entries that any sizes can make.
        pub fn entries(&self) -> u64 {
            let [rows, patch, count] = [self.rows, self.patch_rows, self.count].map(u64::from);
            match self.grouping {
                // Each group that has a row can leave the rest of a patch unused.
                Grouping::Rows => {
                    (rows + (patch - 1) * (count + u64::from(self.has_rest)).min(rows)) / patch
                }
                _ => count * rows.div_ceil(patch),
            }
        }

        /// The length of the table: its entries, and then where the last group ends.
        pub fn bytes(&self) -> usize {
            (self.entries() as usize + 1).saturating_mul(size_of::<PatchRow>())
        }

        /// Where the table at `start` says at which row or term its last group ends.
        pub fn end(&self, start: *mut u8) -> *mut u32 {
            start.cast::<PatchRow>().wrapping_add(self.entries() as usize).cast()
        }

        /// Has the driver compile the kernel for `device` now, instead of on its first use.
        pub fn load(device: &Device) -> Result<()> {
            LIST.load(device)
        }

        /// Queues the making of the table at `start`, from the groups' sizes, ends or shapes at `source`. Unless `sizes`
        /// is null, it gets the size of each group along M or K.
        ///
        /// # Safety
        /// M, K and the count must be at most 2³⁰, and the [entries](Self::entries) fewer than 2³¹. The source must be
        /// readable on `stream`. `start` must be [`bytes`](Self::bytes) of its memory, aligned to 16, which nothing else
        /// uses meanwhile, and `sizes` likewise.
        pub unsafe fn run(
            &self,
            source: *const u32,
            start: *mut u8,
            sizes: *mut u32,
            stream: &Stream,
        ) -> Result<()> {
            let (len, entries, end) = (self.entries() as u32, start.cast(), self.end(start));
            // SAFETY: the caller vouches for the memory.
            unsafe {
                LIST.launch(
                    stream,
                    [1; 3],
                    &Params { table: *self, len, source, entries, end, sizes },
                )
            }
        }
    }
}
