//! Bringing what an output operation reads into the caches, while the tensor cores are still at work.

use bytemuck::Pod;
use falchion_arch::{global, thread, warp};
use falchion_core::{Element, MatrixCoord};

use crate::operand::{Access, Use};
use crate::{Batch, OutputOp, Projection, Source};

/// What the caches fetch at once.
const SECTOR_BYTES: u32 = 32;

/// A warp that fetches the operands of a tile, ahead of its output operation. It may have to wait for
/// them, so it should have nothing else to do. All its threads make each call.
pub struct Prefetcher {
    batch: u32,
    /// C, with the size of its elements and its place.
    c: (Source<u8>, u32, Projection),
    /// The tile, in A·B.
    corner: MatrixCoord,
    extent: MatrixCoord,
}

impl Prefetcher {
    /// Fetches what `output` will read for the tile of A·B that has this `corner` and `extent`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn run<Op: OutputOp<Output: Pod>>(
        output: &Op,
        batch: &Batch<Op::Output>,
        corner: MatrixCoord,
        extent: MatrixCoord,
    ) {
        let at = Projection::PER_ELEMENT.paired(Op::IS_PAIRED);
        let c = (batch.c.bytes(), size_of::<Op::Output>() as u32, at);
        output.prefetch(&Self { batch: batch.index, c, corner, extent });
    }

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
        for round in 0..thread::opaque((sectors.row * sectors.column).div_ceil(warp::THREADS)) {
            let number = round * warp::THREADS + warp::lane_id();
            let sector = MatrixCoord::new(number / sectors.column, number % sectors.column);
            let (address, is_inside) = matrix.locate(corner + sector * step);
            if is_inside & (sector.row < sectors.row) {
                // A tile of a matrix is larger than what shared memory leaves of the first cache.
                match at.has_rows && at.has_columns {
                    true => global::prefetch(address),
                    // SAFETY: the element is inside the vector.
                    false => unsafe { global::touch(address) },
                }
            }
        }
    }
}
