//! Deciding whether split operands give each element of D the accuracy of `f32`.

use falchion_arch::short::THREADS;
use falchion_arch::{Arch, Resources, atomic, dependent, global, kernel, thread};
use falchion_core::FastDivmod;

use super::Findings;

/// A block takes so many rows of D, and a column for each thread.
pub(super) const ROWS: u32 = 32;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Check {
    pub a: Findings,
    pub b: Findings,
    /// Becomes 1 if any element fails.
    pub are_whole: *mut u32,
    /// The blocks of one batch, down and across.
    pub blocks: [FastDivmod; 2],
    /// No sum can overflow whose lines' largest elements have biased exponents that add up to at most this.
    pub most_exponents: u32,
}

impl Check {
    /// Whether the row and the column of a `batch` have a term whose factors are both large.
    ///
    /// # Safety
    /// Both must exist, and have been split.
    #[inline(always)]
    unsafe fn has_large_term(&self, batch: u32, row: u32, column: u32) -> bool {
        (0..self.a.spans.divisor()).any(|span| {
            // SAFETY: the conditions are the same.
            let (a, b) = unsafe {
                (
                    global::load(self.a.mask(batch, span, row)),
                    global::load(self.b.mask(batch, span, column)),
                )
            };
            a[0] & b[0] | a[1] & b[1] | a[2] & b[2] | a[3] & b[3] != 0
        })
    }
}

/// # Safety
/// Both operands must have been split, with these findings.
#[inline(always)]
unsafe fn check(params: &Check) {
    dependent::wait_for_previous();
    dependent::let_next_start();
    let (rest, across) = params.blocks[1].divmod(thread::block_idx_x());
    let (batch, down) = params.blocks[0].divmod(rest);
    let (Check { a, b, .. }, column) = (params, across * THREADS + thread::thread_idx_x());
    if column >= b.lines {
        return;
    }
    // SAFETY: the rows and the column lie inside the operands.
    unsafe {
        let [of_column, column_losses] = global::load(b.notes.add(b.index(batch, column)));
        for row in down * ROWS..a.lines.min((down + 1) * ROWS) {
            let [of_row, row_losses] = global::load(a.notes.add(a.index(batch, row)));
            let is_finite = (of_row.max(of_column) < f32::INFINITY.to_bits())
                & ((of_row >> 23) + (of_column >> 23) <= params.most_exponents);
            let is_lossless = (row_losses | column_losses == 0) | (of_row.min(of_column) == 0);
            if !(is_finite && (is_lossless || params.has_large_term(batch, row, column))) {
                return atomic::max(params.are_whole, 1);
            }
        }
    }
}

kernel! {
    pub(super) static CHECK_SPLIT_F32: Kernel<Check> { body: check, resources: Resources::new(Arch::Sm90a, THREADS) }
}
