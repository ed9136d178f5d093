//! Sharing out the rows of a matrix among threads.

use falchion_arch::short::THREADS;
use falchion_arch::thread;

/// How a grid covers rows of *units*, each of which is one access. Up to a warp lies along a row, and each of its lanes
/// takes `DEPTH` units at once.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk<const DEPTH: u32> {
    rows: u32,
    pub units: u32,
    /// The logarithm of the lanes along a row.
    shift: u32,
}

impl<const DEPTH: u32> Walk<DEPTH> {
    /// The calling thread's row, if it has one.
    #[inline(always)]
    pub fn row(&self) -> Option<u32> {
        let row = thread::block_idx_x() * (THREADS >> self.shift)
            + (thread::thread_idx_x() >> self.shift);
        (row < self.rows).then_some(row)
    }

    /// Calls `visit` with the first of each of the calling thread's sets of units, and with their distance.
    #[inline(always)]
    pub fn for_each_set(&self, mut visit: impl FnMut(u32, u32)) {
        let (lanes, span) = (1 << self.shift, DEPTH << self.shift);
        let mut first = thread::block_idx_y() * span + (thread::thread_idx_x() & (lanes - 1));
        while first < self.units {
            visit(first, lanes);
            first += thread::grid_dim_y() * span;
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<const DEPTH: u32> Walk<DEPTH> {
    /// The walk over so many `rows` of `units`. Both are from 1 to 2³¹.
    pub fn new(rows: u32, units: u32) -> Self {
        Self {
            rows,
            units,
            shift: units.min(falchion_arch::warp::THREADS).next_power_of_two().ilog2(),
        }
    }

    pub fn grid(&self) -> [u32; 3] {
        let across = self.units.div_ceil(DEPTH << self.shift).min(u16::MAX.into());
        [self.rows.div_ceil(THREADS >> self.shift), across, 1]
    }
}
