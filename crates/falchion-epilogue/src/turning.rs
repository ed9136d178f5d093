//! The epilogue that turns a warpgroup's Bᵀ·Aᵀ back while the next tile is being loaded.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warp};
use falchion_core::typenum::U16;
use falchion_core::{Array, MatrixCoord};
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::runs::{Block, Pattern, Runs, runs_of_mut};
use crate::{Batch, OutputOp, Share};

/// The columns of D that a warp has in each atom, and the rows of D that it turns at once.
const COLUMNS: u32 = 16;
const ROWS: u32 = 8;

/// One warp's epilogue for a swapped product `M`. It needs so little shared memory that the ring keeps its stages.
#[derive(Debug)]
pub struct TurningEpilogue<M: WarpgroupMma>(SharedPtr<M::Sum>);

/// The shared memory that each warp's [`TurningEpilogue`] takes.
pub const TURNING_BYTES: u32 = ROWS * COLUMNS * 4;

/// Four turned parts, one below the other. Each lane has four neighbours in each.
struct Turned<M>(PhantomData<M>);

impl<M> Pattern for Turned<M> {
    type Len = U16;

    const EXTENT: MatrixCoord = MatrixCoord::new(4 * ROWS, COLUMNS);
    const RUN: u32 = 4;
    const LANES_ACROSS: u32 = 4;

    #[inline(always)]
    fn thread_offset() -> MatrixCoord {
        let lane = hidden_lane();
        MatrixCoord::new(lane / 4, lane % 4 * Self::RUN)
    }

    #[inline(always)]
    fn offset(index: u32) -> MatrixCoord {
        MatrixCoord::new(index / Self::RUN * ROWS, index % Self::RUN)
    }
}

impl<M: WarpgroupMma> TurningEpilogue<M> {
    /// A block of A·B that lies within what a warp finishes at once.
    #[doc(hidden)]
    pub const CELL: MatrixCoord = Turned::<M>::EXTENT;

    /// The epilogue of warp number `warp` among those that share the memory at `shared`.
    #[inline(always)]
    pub fn new(shared: SharedPtr<u8>, warp: u32) -> Self {
        Self(shared.offset(warp * TURNING_BYTES).cast())
    }

    /// Writes `output` of the accumulators to D. The warpgroup's part of A·B starts at `corner`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store<Op: OutputOp<Sum = M::Sum, Output: Pod>>(
        &self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        let (extent, warp) = (Turned::<M>::EXTENT, thread::thread_idx_x() / warp::THREADS % 4);
        let down = M::EXTENT.column / extent.row;
        // The bound is hidden so that the loop stays rolled.
        for number in 0..thread::opaque(M::REPEATS * down) {
            let column = number / down * M::INSTRUCTION.m + warp * COLUMNS;
            let at = corner + MatrixCoord::new(number % down * extent.row, column);
            let share = Runs::<Turned<M>, Op>::new(batch, at);
            if share.extent().contains(at) {
                let turned = self.turn(Block::<M, U16>::pick(accumulator, number));
                share.store(&output.apply(turned, &share));
            }
        }
    }

    #[inline(always)]
    fn turn(&self, values: Array<M::Sum, U16>) -> Array<M::Sum, U16> {
        let (own, mut turned) = (M::thread_offset(hidden_lane()), Array::ZERO);
        let read = self.place(Turned::<M>::thread_offset());
        for (part, run) in runs_of_mut::<[u8; 16], _, _>(&mut turned).iter_mut().enumerate() {
            for value in 0..4 {
                let at = (own + M::value_offset(value)).transposed();
                self.place(at).store(values.get(4 * part + value as usize));
            }
            warp::sync();
            *run = read.cast().load();
            warp::sync();
        }
        turned
    }

    /// Where an element of a part lies. The lanes that write together have rows 2 apart, and so meet in no bank.
    #[inline(always)]
    fn place(&self, at: MatrixCoord) -> SharedPtr<M::Sum> {
        let (line, swizzle) = (at.row ^ (at.row >> 1 & 1), at.row / 4 * 8);
        self.0.offset(line * COLUMNS + (at.column ^ swizzle))
    }
}

/// The calling lane. With its number hidden, a thread holds none of its offsets beside the accumulators.
#[inline(always)]
fn hidden_lane() -> u32 {
    thread::opaque(thread::thread_idx_x()) % warp::THREADS
}
