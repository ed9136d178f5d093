//! The workspace of a fusion's reductions.

use falchion_core::MatrixCoord;
use falchion_epilogue::internal::Slots;
use falchion_routing::Grouping;

use super::checks::RawProblem;
use super::{Description, Split};

/// What a kernel reduces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reductions {
    /// The bytes of the values that are reduced by rows, by columns and all together.
    pub bytes: [u32; 3],
    /// A block of A·B that lies within what a warp finishes at once.
    pub cell: MatrixCoord,
}

impl Reductions {
    pub const NONE: Self = Self { bytes: [0; 3], cell: MatrixCoord::new(1, 1) };

    pub fn is_any(&self) -> bool {
        self.bytes != Self::NONE.bytes
    }

    /// The slots for `problem` from address 0 on, and the bytes that they take.
    pub fn slots(&self, problem: &RawProblem, split: Split) -> (Slots, usize) {
        if !self.is_any() {
            return (Slots::NONE, 0);
        }
        // In the second launch of parallel split-K, a warp's elements have no pattern.
        let cell = if matches!(split, Split::Parallel(_)) { Self::NONE.cell } else { self.cell };
        let of_rows = problem.groups.filter(|groups| groups.grouping == Grouping::Rows);
        let sizes = of_rows.map(|groups| groups.address as *const u32);
        Slots::new(self.bytes, cell, problem.size.mn(), problem.batches, sizes)
    }

    /// The blocks that finish all lines at once, and one more for the totals of all, up to one wave. The fewer they
    /// are, the sooner they all find an SM.
    pub fn blocks(
        &self,
        problem: &RawProblem,
        slots: &Slots,
        kernel: &Description,
        sms: u32,
    ) -> u32 {
        let threads = |axis: usize, lines: u32| match self.bytes[axis] {
            0 => 0,
            _ => lines.saturating_mul(slots.lanes_for_line(axis)),
        };
        let threads = threads(0, problem.size.m).max(threads(1, problem.size.n));
        let blocks = threads.div_ceil(kernel.resources.block[0]) + 1;
        blocks.saturating_mul(problem.batches).min(sms)
    }
}
