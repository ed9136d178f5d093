//! Bringing what an output operation reads into the caches, while the tensor cores are still at work.

use bytemuck::Pod;
use falchion_arch::global;
use falchion_core::{Element, MatrixCoord};

use crate::operand::{Access, Use};
use crate::{Projection, Source};

/// What the caches fetch at once.
const SECTOR_BYTES: u32 = 32;

/// One thread's part in fetching the operands of a tile, ahead of its output operation.
pub struct Prefetcher {
    pub(crate) batch: u32,
    /// C, with the size of its elements and its place.
    pub(crate) c: (Source<u8>, u32, Projection),
    /// The tile, in A·B.
    pub(crate) corner: MatrixCoord,
    pub(crate) extent: MatrixCoord,
    pub(crate) thread: u32,
    pub(crate) threads: u32,
}

impl Prefetcher {
    /// Asks for the tile of C.
    #[inline(always)]
    pub fn source(&self) {
        self.sectors(&self.c.0, self.c.1, self.c.2);
    }

    /// Asks for the tile's counterpart in another matrix.
    #[inline(always)]
    pub fn matrix<U: Element + Pod>(&self, matrix: &Source<U>, at: Projection) {
        self.sectors(&matrix.bytes(), size_of::<U>() as u32, at);
    }

    #[inline(always)]
    pub(crate) fn operand(&self, Use { operand, at, bytes, access }: Use<'_>) {
        if access == Access::Read {
            self.sectors(&operand.bytes(self.batch, bytes, at), bytes as u32, at);
        }
    }

    /// Covers a row-major matrix, or a vector, whose elements have this many `bytes`.
    #[inline(always)]
    fn sectors(&self, matrix: &Source<u8>, bytes: u32, at: Projection) {
        let (corner, extent, per_sector) =
            (at.of(self.corner), at.extent(self.extent), SECTOR_BYTES / bytes);
        let step = MatrixCoord::new(if at.has_columns { 1 } else { per_sector }, per_sector);
        let sectors = extent.div_ceil(step);
        for round in 0..(sectors.row * sectors.column).div_ceil(self.threads) {
            let number = round * self.threads + self.thread;
            let sector = MatrixCoord::new(number / sectors.column, number % sectors.column);
            let (address, is_inside) = matrix.locate(corner + sector * step);
            if is_inside & (sector.row < sectors.row) {
                // A tile of a matrix is larger than what shared memory leaves of the first cache.
                match at.has_rows && at.has_columns {
                    true => global::prefetch_to_l2(address),
                    false => global::prefetch(address),
                }
            }
        }
    }
}
