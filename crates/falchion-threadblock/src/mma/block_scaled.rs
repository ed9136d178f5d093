//! The MMA step for 8-bit floats with a scale for each 1×128 block of A and each 128×128 block of B.

use falchion_arch::wgmma::Input;
use falchion_arch::{global, thread, warpgroup};
use falchion_core::MatrixCoord;
use falchion_packed::IS_STACKED;
use falchion_warp::{Accumulator, OperandTile, PromotedProduct, SharedOperand, WarpgroupMma};

use super::{KTile, StageMma, TileStart};
use crate::pipeline::Consumer;

/// The side of a block.
const BLOCK: u32 = 128;
/// The scales in a sector of L2.
const SECTOR: u32 = 8;
/// The most rows or columns of A·B that a thread has scales for.
const MOST_LINES: usize = 16;

/// Multiplies each k-tile's product by its two scales as it is promoted.
///
/// Threads read the scales themselves, one k-tile ahead, so those may lie anyhow. Unless the kernel `IS_SWAPPED`, a
/// tile has one scale of B for its even columns and one for its odd, so its N divides 128.
#[doc(alias("blockwise scaling", "DeepGEMM"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BlockScaled<const IS_SWAPPED: bool = false> {
    /// The scales of the problem's A, with a line for each row.
    pub a: ScaleMatrix,
    /// The scales of the problem's B, with a line for each 128 columns.
    pub b: ScaleMatrix,
}

/// Batches of scales in global memory: a *line* for some rows of A or columns of B, with a scale for each 128 of K.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ScaleMatrix {
    start: *const f32,
    /// The elements from one line to the next, from one block of K to the next, and from one batch to the next.
    strides: [usize; 3],
    /// The operand's rows or columns.
    extent: u32,
}

/// A thread's walk along K through its scales.
#[derive(Clone, Copy, Debug)]
pub struct ScaleCursor {
    /// The scale of its first row of A, and those of its columns of B, in the block that is loaded next.
    a: *const f32,
    b: [*const f32; 4],
    /// The rows of A from its first on, and the blocks from that one on.
    rows_left: u32,
    blocks_left: u32,
    /// The scales of the block before: those of its rows of A, and those of its columns of B.
    loaded: [[f32; MOST_LINES]; 2],
}

impl ScaleMatrix {
    /// The scales of an operand with so many rows or columns, with `strides` for the lines, for
    /// the blocks and for the batches.
    ///
    /// # Safety
    /// Each scale must be global memory in every launch that uses the result.
    pub const unsafe fn new(start: *const f32, extent: u32, strides: [usize; 3]) -> Self {
        Self { start, strides, extent }
    }

    #[inline(always)]
    fn place(&self, batch: u32, line: u32, block: u32) -> *const f32 {
        let [of_line, of_block, of_batch] = self.strides;
        let first = self.start.wrapping_add(batch as usize * of_batch + line as usize * of_line);
        first.wrapping_add(block as usize * of_block)
    }
}

impl<const IS_SWAPPED: bool> BlockScaled<IS_SWAPPED> {
    /// The number of the thread's row of A, and that of its column of B, that meet at this offset from its first
    /// accumulator.
    #[inline(always)]
    fn lines(at: MatrixCoord) -> [usize; 2] {
        let of_rows = (at.row / 64 * 2 + at.row / 8 % 2) as usize;
        match IS_SWAPPED {
            true => [(at.column / 8 * 2 + at.column % 2) as usize, of_rows],
            false => [of_rows, at.column as usize % 2],
        }
    }

    /// How many rows of A, and how many columns of B, a thread has scales for.
    #[inline(always)]
    fn counts<M: WarpgroupMma>() -> [u32; 2] {
        if IS_SWAPPED { [M::EXTENT.column / 4, 2 * M::REPEATS] } else { [2 * M::REPEATS, 2] }
    }

    /// Loads the scales at the `cursor`, and moves it to the next block.
    #[inline(always)]
    fn advance<M: WarpgroupMma>(&self, cursor: &mut ScaleCursor) {
        let (ScaleCursor { a, b, rows_left, blocks_left, loaded: [of_a, of_b] }, counts) =
            (cursor, Self::counts::<M>());
        let rows_left = if *blocks_left > 0 { *rows_left } else { 0 };
        for (index, scale) in (0..counts[0]).zip(&mut *of_a) {
            let row =
                if IS_SWAPPED { index / 2 * 8 + index % 2 } else { index / 2 * 64 + index % 2 * 8 };
            // SAFETY: the line and the block are the matrix's, and `new` vouched for those.
            *scale = unsafe {
                global::load_or_zero(
                    a.wrapping_add(row as usize * self.a.strides[0]),
                    row < rows_left,
                )
            };
        }
        for index in 0..counts[1] as usize {
            // Without a stacked gate all of an atom's columns of B are in one block.
            of_b[index] = match index % 2 == 1 && !IS_STACKED.get() {
                true => of_b[index - 1],
                // SAFETY: as above.
                false => unsafe { global::load_or_zero(b[index], *blocks_left > 0) },
            };
            b[index] = b[index].wrapping_add(self.b.strides[1]);
        }
        (*a, *blocks_left) = (a.wrapping_add(self.a.strides[1]), blocks_left.wrapping_sub(1));
    }

    /// The line of scales for this `column` of A·B, or some other if it is past the last.
    #[inline(always)]
    fn line_of_b(&self, column: u32) -> u32 {
        let n = self.b.extent;
        let stored = if IS_STACKED.get() { column % 2 * (n / 2) + column / 2 } else { column };
        stored.min(n - 1) / BLOCK
    }

    /// Brings a tile's scales into L2, since a k-tile takes less time than a trip to memory.
    #[inline(always)]
    fn prefetch<M: WarpgroupMma>(&self, TileStart { batch, corner, k, depth }: TileStart, me: u32) {
        let turn = |at: MatrixCoord| if IS_SWAPPED { at.transposed() } else { at };
        let (corner, rows) = (turn(corner), turn(M::EXTENT).row.next_power_of_two());
        let first = k / BLOCK;
        let (lines_apart, blocks_apart) =
            if self.a.strides[0] == 1 { (SECTOR, 1) } else { (1, SECTOR) };
        let lines = rows / lines_apart;
        let (line, mut block) = (corner.row + me % lines * lines_apart, me / lines * blocks_apart);
        while block < depth && line < self.a.extent {
            global::prefetch(self.a.place(batch, line, first + block));
            block += warpgroup::THREADS / lines * blocks_apart;
        }
        block = me / 2;
        while block < depth {
            global::prefetch(self.b.place(
                batch,
                self.line_of_b(corner.column + me % 2),
                first + block,
            ));
            block += warpgroup::THREADS / 2;
        }
    }
}

impl<M, A, B, const IS_SWAPPED: bool> StageMma<M, SharedOperand<A>, SharedOperand<B>>
    for BlockScaled<IS_SWAPPED>
where
    M: WarpgroupMma<ElementA: Input<Sum = f32>>,
    A: OperandTile<Element = M::ElementA>,
    B: OperandTile<Element = M::ElementB>,
{
    /// The product, and the scales of the next k-tile.
    type State = (PromotedProduct<M>, ScaleCursor);

    const EXTRA_REGISTERS: u32 = {
        assert!(A::K == BLOCK, "block scales need k-tiles of 128 8-bit floats");
        assert!(
            if IS_SWAPPED {
                M::EXTENT.column <= 4 * MOST_LINES as u32
            } else {
                BLOCK.is_multiple_of(M::EXTENT.column)
            },
            "with block scales an atom's N divides 128, or in a swapped kernel is at most 64"
        );
        PromotedProduct::<M>::EXTRA_REGISTERS
    };

    #[inline(always)]
    fn start(&self) -> Self::State {
        let (a, loaded) = (core::ptr::null(), [[0.0; _]; 2]);
        (
            PromotedProduct::zero(),
            ScaleCursor { a, b: [a; _], rows_left: 0, blocks_left: 0, loaded },
        )
    }

    #[inline(always)]
    fn seek(&self, (_, cursor): &mut Self::State, tile: TileStart) {
        let (TileStart { batch, corner, depth, .. }, block) = (tile, tile.k / BLOCK);
        // With its number hidden, a thread holds none of its offsets from one tile to the next.
        let me = thread::opaque(thread::thread_idx_x()) % warpgroup::THREADS;
        let first = corner + M::thread_offset(me);
        let row = if IS_SWAPPED { first.column } else { first.row };
        (cursor.a, cursor.rows_left) =
            (self.a.place(batch, row, block), self.a.extent.saturating_sub(row));
        for (index, place) in (0..Self::counts::<M>()[1]).zip(&mut cursor.b) {
            let column = if IS_SWAPPED {
                first.row + index / 2 * 64 + index % 2 * 8
            } else {
                corner.column + index
            };
            *place = self.b.place(batch, self.line_of_b(column), block);
        }
        cursor.blocks_left = depth;
        self.advance::<M>(cursor);
        self.prefetch::<M>(tile, me);
    }

    #[inline(always)]
    fn step(
        &self,
        (product, cursor): &mut Self::State,
        KTile { a, b, stage, .. }: KTile<SharedOperand<A>, SharedOperand<B>>,
        ring: &Consumer,
    ) {
        product.add_prepared(
            a,
            b,
            #[inline(always)]
            || {
                let scales = cursor.loaded;
                self.advance::<M>(cursor);
                scales
            },
            #[inline(always)]
            |scales, at| scales[0][Self::lines(at)[0]] * scales[1][Self::lines(at)[1]],
            #[inline(always)]
            || ring.release(stage),
        );
    }

    #[inline(always)]
    fn finish(&self, (product, _): Self::State, _: &Consumer) -> Accumulator<M> {
        product.finish()
    }
}
