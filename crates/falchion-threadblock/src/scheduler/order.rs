//! The order of one matrix's tiles.

use falchion_core::{FastDivmod, MatrixCoord};

/// An order over a grid of patches, each the work of one cluster, that keeps operands in L2.
///
/// The grid is cut into bands of rows. A band is walked column by column, so the patches in progress
/// at one time form a near square, which needs the fewest rows of A and columns of B. Every second
/// band runs backwards, starting on the columns that the last one left in the cache.
#[doc(alias("GemmIdentityThreadblockSwizzle", "rasterization"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TileScheduler {
    patches: u32,
    columns: u32,
    band_patches: FastDivmod,
    band_rows: FastDivmod,
    whole_bands: u32,
    last_band_rows: FastDivmod,
}

impl TileScheduler {
    /// The most patches that a grid can have.
    const MAX_PATCHES: u32 = 1 << 31;

    /// Orders a `grid` in bands of `band_rows`, or returns `None` if it has more than 2³¹ patches.
    pub fn new(grid: MatrixCoord, band_rows: u32) -> Option<Self> {
        let patches =
            grid.row.checked_mul(grid.column).filter(|&count| count <= Self::MAX_PATCHES)?;
        let band_rows = band_rows.min(grid.row).max(1);
        Some(Self {
            patches,
            columns: grid.column,
            band_patches: FastDivmod::new(band_rows * grid.column),
            band_rows: FastDivmod::new(band_rows),
            whole_bands: grid.row / band_rows,
            last_band_rows: FastDivmod::new(grid.row % band_rows),
        })
    }

    /// The number of patches.
    pub fn patches(&self) -> u32 {
        self.patches
    }

    /// The patch at this place in the order.
    #[inline(always)]
    pub fn patch(&self, index: u32) -> MatrixCoord {
        let (band, within) = self.band_patches.divmod(index);
        let (whole, last) = (self.band_rows.divmod(within), self.last_band_rows.divmod(within));
        let (step, row) = if band < self.whole_bands { whole } else { last };
        let column = if band % 2 == 0 { step } else { self.columns - 1 - step };
        MatrixCoord::new(band * self.band_rows.divisor() + row, column)
    }

    #[inline(always)]
    pub(super) fn columns(&self) -> u32 {
        self.columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(rows: u32, columns: u32, band_rows: u32) -> Vec<(u32, u32)> {
        let scheduler = TileScheduler::new(MatrixCoord::new(rows, columns), band_rows).unwrap();
        (0..scheduler.patches()).map(|i| scheduler.patch(i)).map(|at| (at.row, at.column)).collect()
    }

    #[test]
    fn bands_alternate_in_direction() {
        assert_eq!(order(3, 2, 2), [(0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (2, 0)]);
    }

    #[test]
    fn every_patch_is_visited_once() {
        for (rows, columns, band) in (0..20 * 7 * 10).map(|i| (i % 20, i / 20 % 7, i / 140)) {
            let mut visited = order(rows, columns, band);
            visited.sort_unstable();
            let all = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
            assert!(visited.into_iter().eq(all), "{rows}×{columns} in bands of {band}");
        }
    }

    #[test]
    fn a_grid_past_the_limit_is_refused() {
        assert!(TileScheduler::new(MatrixCoord::new(1 << 16, 1 << 15), 8).is_some());
        assert!(TileScheduler::new(MatrixCoord::new(1 << 16, 1 << 16), 8).is_none());
    }
}
