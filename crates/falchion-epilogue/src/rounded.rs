//! The shortest epilogue for a block's last tile.

use core::marker::PhantomData;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{matrix, thread, warp};
use falchion_core::typenum::{U8, U16};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::runs::{Block, Runs};
use crate::{Batch, OutputOp, Target};

/// The rows that a warp has of an atom, and the side of the square that `stmatrix` moves.
const SIDE: u32 = 16;
/// The elements in a vector.
const WIDTH: u32 = 8;
/// The vectors in a line of 128 bytes.
const LANES_ACROSS: u32 = 8;
/// The squares side by side whose inputs a large tile has registers for.
const SQUARES_AT_ONCE: u32 = 3;

/// One warp's epilogue for its rows of `M`'s tile, where the results have 16 bits and the output
/// operation is [light](OutputOp::light) or a [blend](OutputOp::blend).
///
/// The warp rounds its accumulators where they are, and turns them in shared memory of its own, so that it writes
/// whole rows. Unlike a [`TmaStore`](crate::TmaStore), it takes any N that is a multiple of 16, and the
/// block need not wait for anything before it exits.
#[derive(Debug)]
pub struct RoundedEpilogue<M> {
    rows: SharedPtr<u16>,
    /// Where the warp's rows start in a tile.
    offset: MatrixCoord,
    mma: PhantomData<M>,
}

impl<M: WarpgroupMma> RoundedEpilogue<M> {
    /// The shared memory that each warp takes.
    pub const WARP_BYTES: u32 = M::REPEATS * SIDE * Self::PITCH * size_of::<u16>() as u32;

    /// The padding spreads the rows of a square over the banks.
    const PITCH: u32 = M::EXTENT.column + WIDTH;

    /// The epilogue of warp number `warp` among those that share the memory at `shared`. Warp 0 is the
    /// first of a warpgroup.
    #[inline(always)]
    pub fn new(shared: SharedPtr<u8>, warp: u32) -> Self {
        const { assert!(M::EXTENT.column.is_multiple_of(SIDE), "N must be a multiple of 16") };
        let offset = M::thread_offset(warp * warp::THREADS % M::THREADS);
        Self { rows: shared.offset(warp * Self::WARP_BYTES).cast(), offset, mma: PhantomData }
    }

    /// Writes `output` of the accumulators to D, for the part of A·B that starts at `corner`, if it can.
    ///
    /// The answer is the same for all warps that name the same `last` element of the block's tile. It ignores any mask.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[must_use = "another epilogue must store what this one cannot"]
    pub fn try_store<Op: OutputOp<Sum = M::Sum, Output: Pod>>(
        self,
        accumulator: &Accumulator<M>,
        [corner, last]: [MatrixCoord; 2],
        output: &Op,
        batch: &Batch<Op::Output>,
    ) -> bool {
        let has_form = const { size_of::<Op::Output>() == 2 && !Op::IS_PAIRED && Op::WRITES_D };
        if !has_form || !(batch.d.has_whole_vectors() & corner.column.is_multiple_of(WIDTH)) {
            return false;
        }
        if let Some(brief) = output.brief().filter(|it| Self::reads_pairs(it, last, batch)) {
            brief.specialize(
                #[cfg_attr(target_arch = "nvptx64", inline(always))]
                |brief| self.round::<_, 96>(accumulator, corner, brief, batch),
            );
        } else if let Some(blend) = output.blend().filter(|_| batch.c.has_runs(1, 2, last.column)) {
            self.round::<_, 161>(accumulator, corner, &blend, batch);
        } else if const { Op::HAS_OPERANDS }
            && let Some(light) = output.light().filter(|it| Self::reads_pairs(it, last, batch))
        {
            match const { M::EXTENT.column.is_multiple_of(2 * SIDE) } {
                true => self.round_in_loop::<_, U16>(accumulator, corner, &light, batch),
                false => self.round_in_loop::<_, U8>(accumulator, corner, &light, batch),
            }
        } else {
            return false;
        }
        warp::sync();
        // SAFETY: D was just found to have whole vectors, with one at the corner.
        unsafe { self.write(corner + self.offset, &batch.d) };
        true
    }

    /// Whether a tile that ends at `last` can read all the inputs of `output` in pairs.
    #[inline(always)]
    fn reads_pairs<Op: OutputOp>(
        output: &Op,
        last: MatrixCoord,
        batch: &Batch<Op::Output>,
    ) -> bool {
        let mut is_whole = true;
        output.inputs(batch, |input| is_whole &= input.has_whole_pairs(last));
        is_whole
    }

    /// Leaves the results in shared memory. From `TIGHT` accumulators on, there are no registers for all loads at once.
    #[inline(always)]
    fn round<Op: OutputOp<Sum = M::Sum, Output: Pod>, const TIGHT: u32>(
        &self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        let (squares, across) = (accumulator.sums().as_chunks::<8>().0, M::EXTENT.column / SIDE);
        for part in 0..across.div_ceil(SQUARES_AT_ONCE) {
            let first = part * SQUARES_AT_ONCE;
            // Only a branch keeps ptxas from starting the later loads.
            if Accumulator::<M>::LEN >= TIGHT
                && corner.column + first * SIDE >= batch.d.extent().column
            {
                shared::allow_unwritten(self.rows, M::REPEATS * SIDE * Self::PITCH);
                continue;
            }
            for index in 0..M::REPEATS * SQUARES_AT_ONCE {
                let (atom, square) = (index / SQUARES_AT_ONCE, first + index % SQUARES_AT_ONCE);
                if square < across {
                    let number = atom * across + square;
                    let values = Array::<_, U8>::from_fn(|index| squares[number as usize][index]);
                    self.round_block(values, M::value_offset(8 * number), corner, output, batch);
                }
            }
        }
    }

    /// Unrolled, a longer operation would be fetched more slowly than it runs.
    #[inline(always)]
    fn round_in_loop<Op: OutputOp<Sum = M::Sum, Output: Pod>, N: Length>(
        &self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        for block in 0..thread::opaque(Accumulator::<M>::LEN / N::U32) {
            let values = Block::<M, N>::pick(accumulator, block);
            let at = M::value_offset(block * N::U32);
            self.round_block(values, at, corner, output, batch);
        }
    }

    /// Leaves the results of the squares that lie side by side from `at` on.
    #[inline(always)]
    fn round_block<Op: OutputOp<Sum = M::Sum, Output: Pod>, N: Length>(
        &self,
        values: Array<M::Sum, N>,
        at: MatrixCoord,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        let mut share = Runs::<Block<M, N>, Op>::new(batch, corner + at);
        share.is_whole = true;
        let (results, lane) = (output.apply(values, &share), warp::lane_id());
        let half_row = self.place(MatrixCoord::new(lane % SIDE, lane / SIDE * WIDTH));
        let first = half_row.offset(at.row / M::INSTRUCTION.m * SIDE * Self::PITCH + at.column);
        for (square, words) in (0..).zip(bytes_of(&results).as_chunks::<16>().0) {
            matrix::store_four(first.offset(square * SIDE).cast(), pod_read_unaligned(words));
        }
    }

    /// Copies the results to the warp's rows, which start at `corner`, a line of each at a time.
    ///
    /// # Safety
    /// `d` must have whole vectors, and one must start at `corner`.
    #[inline(always)]
    unsafe fn write<T: Element + Pod>(&self, corner: MatrixCoord, d: &Target<T>) {
        let lane = warp::lane_id() % warp::THREADS;
        let first = MatrixCoord::new(lane / LANES_ACROSS, lane % LANES_ACROSS * WIDTH);
        let (rows, columns) = (warp::THREADS / LANES_ACROSS, LANES_ACROSS * WIDTH);
        for down in 0..M::REPEATS * SIDE / rows {
            let row = down * rows;
            let in_tile = MatrixCoord::new(row / SIDE * M::INSTRUCTION.m + row % SIDE, 0);
            for across in 0..M::EXTENT.column.div_ceil(columns) {
                let column = across * columns;
                if column + first.column < M::EXTENT.column {
                    let vector = self.place(first + MatrixCoord::new(row, column)).cast().load();
                    // SAFETY: the caller vouches for the vectors.
                    unsafe { d.set_vector(corner + in_tile + first, column, vector) };
                }
            }
        }
    }

    #[inline(always)]
    fn place(&self, at: MatrixCoord) -> SharedPtr<u16> {
        self.rows.offset(at.row * Self::PITCH + at.column)
    }
}
