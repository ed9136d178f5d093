//! Which block computes which tile, in a kernel whose blocks stay for many tiles.

use falchion_arch::{cluster, thread};
use falchion_core::{FastDivmod, MatrixCoord};

/// An order over a grid of patches, each the work of one cluster, that keeps operands in L2.
///
/// The grid is cut into bands of rows. A band is walked column by column, so the patches in progress
/// at one time form a near square, which needs the fewest rows of A and columns of B. Every second
/// band runs backwards, starting on the columns that the last one left in the cache.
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
    pub const MAX_PATCHES: u32 = 1 << 31;

    /// Orders a `grid` in bands of `band_rows`, or returns `None` if it has too many patches.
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

    /// The corners of this block's tiles, where a patch is `cluster` tiles of extent `tile`.
    ///
    /// All blocks of a cluster get the same number, so at the edge some tiles lie outside the matrix.
    #[inline(always)]
    pub fn tiles(&self, tile: MatrixCoord, cluster: MatrixCoord) -> Tiles<'_> {
        // A shift, where reading the cluster's own index takes a floating-point division.
        let blocks = cluster.row * cluster.column;
        let (next, step) = (thread::block_idx_x() / blocks, thread::grid_dim_x() / blocks);
        Tiles { order: self, next, step, tile, cluster }
    }
}

/// The tiles of one block. See [`TileScheduler::tiles`].
#[derive(Debug)]
pub struct Tiles<'a> {
    order: &'a TileScheduler,
    next: u32,
    step: u32,
    tile: MatrixCoord,
    cluster: MatrixCoord,
}

impl Iterator for Tiles<'_> {
    type Item = MatrixCoord;

    #[inline(always)]
    fn next(&mut self) -> Option<MatrixCoord> {
        if self.next >= self.order.patches {
            return None;
        }
        let patch = self.order.patch(self.next);
        self.next += self.step;
        Some((patch * self.cluster + place_in_cluster(self.cluster)) * self.tile)
    }
}

/// This block's tile in its cluster's patch. Ranks run down the columns.
#[inline(always)]
pub(crate) fn place_in_cluster(cluster: MatrixCoord) -> MatrixCoord {
    let rank = cluster::block_rank();
    MatrixCoord::new(rank % cluster.row, rank / cluster.row % cluster.column)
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
