//! Hopper's way to store a tile: through shared memory, by TMA.

mod held;
mod unrolled;

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warp};
use falchion_core::typenum::{U16, U32};
use falchion_core::{Element, Length, MatrixCoord};
use falchion_warp::{Accumulator, RegisterUse, WarpgroupMma};

use self::held::MAX_HELD;
use crate::destination::{Destination, Spot};
use crate::mask::Mask;
use crate::runs::{Block, Pattern, Runs};
use crate::staging::{self, Staging, Subtile};
use crate::{Batch, OutputOp, Projection, Target};

/// One warp's store of its rows of `M`'s tiles, as `Op` finishes them. All its threads make each call.
///
/// Nothing past the edge of the matrix is written. Results can wait in the registers that `Mainloop` leaves.
#[doc(alias("CollectiveEpilogue", "Sm90TmaWarpSpecialized"))]
pub struct TmaStore<'a, M, Op: OutputOp, Mainloop = ()> {
    output: &'a Op,
    staging: Staging<'a, Op::Output>,
    /// Where the warp's rows start in a tile.
    offset: MatrixCoord,
    /// Where the warp's rows go, for the tile that is leaving.
    leaving: Spot<Op::Output>,
    /// The last subtiles of that tile, of which the last `held_count` have not left yet.
    held: [Subtile<Op::Output>; MAX_HELD],
    held_count: u32,
    types: PhantomData<(M, Mainloop)>,
}

/// The shared memory that each warp's [`TmaStore`] takes.
pub const TMA_STORE_BYTES: u32 = staging::BYTES;

impl<'a, M, Op, T, Mainloop> TmaStore<'a, M, Op, Mainloop>
where
    Mainloop: RegisterUse,
    M: WarpgroupMma,
    Op: OutputOp<Sum = M::Sum, Output = T>,
    T: Element + Pod,
{
    const OUTPUT: Projection = Projection::PER_ELEMENT.paired(Op::IS_PAIRED);

    /// Whether the tile's rows of D are whole lines of 128 bytes. If not, threads write D themselves.
    const HAS_SUBTILES: bool = {
        assert!(
            M::EXTENT.column.is_multiple_of(Block::<M, U32>::EXTENT.column),
            "a tile's N must be a multiple of 64"
        );
        Op::WRITES_D
            && Self::OUTPUT.of(M::EXTENT).column.is_multiple_of(Subtile::<T>::EXTENT.column)
    };
    const SUBTILES_PER_ATOM: u32 =
        Self::OUTPUT.of(M::EXTENT).column.div_ceil(Subtile::<T>::EXTENT.column);
    const SUBTILES: u32 = M::REPEATS * Self::SUBTILES_PER_ATOM;

    /// A block of A·B that lies within what a warp finishes at once.
    #[doc(hidden)]
    pub const CELL: MatrixCoord = MatrixCoord::new(16, if size_of::<T>() < 4 { 64 } else { 32 });

    /// The store of warp number `warp` among those that share the memory at `shared`, which is
    /// aligned to 1024 bytes. Warp 0 is the first of a warpgroup. `first` is any batch of `d`.
    #[inline(always)]
    pub fn new(
        output: &'a Op,
        d: &'a Destination<T>,
        first: Target<T>,
        shared: SharedPtr<u8>,
        warp: u32,
    ) -> Self {
        Self {
            output,
            staging: Staging::new(d, shared.offset(warp * TMA_STORE_BYTES)),
            offset: M::thread_offset(warp * warp::THREADS % M::THREADS),
            leaving: Spot {
                matrix: first,
                batch: 0,
                corner: MatrixCoord::new(0, 0),
                is_bulk: false,
            },
            held: [Subtile::ZERO; MAX_HELD],
            held_count: 0,
            types: PhantomData,
        }
    }

    /// Finishes the tile of A·B at `corner`, and sends it.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store(&mut self, accumulator: &Accumulator<M>, corner: MatrixCoord, batch: &Batch<T>) {
        self.flush();
        self.begin(corner, batch);
        // A small tile would gain too little for the code.
        if Self::SUBTILES == 1 {
            return self.send(self.output, accumulator, corner, batch);
        }
        self.output.specialize(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |output| self.send(output, accumulator, corner, batch),
        );
    }

    #[inline(always)]
    fn begin(&mut self, corner: MatrixCoord, batch: &Batch<T>) {
        let is_bulk = self.staging.d.is_bulk(&batch.d, Self::OUTPUT.of(corner + M::EXTENT));
        let corner = Self::OUTPUT.of(corner + self.offset);
        self.leaving = Spot { matrix: batch.d, batch: batch.index, corner, is_bulk };
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn send(
        &mut self,
        output: &Op,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        // Beside the accumulator there are registers for a copy of a block, and about 16 words of C.
        if const { size_of::<T>() < 4 } {
            self.send_by::<U32>(output, accumulator, corner, batch);
        } else {
            self.send_by::<U16>(output, accumulator, corner, batch);
        }
    }

    /// The loop stays rolled. Code that runs once for each tile is fetched more slowly than it runs.
    #[inline(always)]
    fn send_by<N: Length>(
        &mut self,
        output: &Op,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let (blocks, width) =
            (Accumulator::<M>::LEN / N::U32, Self::OUTPUT.of(Block::<M, N>::EXTENT));
        let per_subtile = Subtile::<T>::EXTENT.column / width.column;
        let lane = self.staging.lane::<M>(Op::IS_PAIRED);
        for block in 0..thread::opaque(blocks) {
            let accumulators = Block::<M, N>::pick(accumulator, block);
            let share =
                Runs::<Block<M, N>, Op>::new(batch, corner + M::value_offset(block * N::U32));
            let results = output.apply(accumulators, &share);
            if const { !Self::HAS_SUBTILES } {
                share.store(&results);
                continue;
            }
            if block % per_subtile == 0 {
                self.staging.acquire();
            }
            let column = block % per_subtile * width.column;
            self.staging.write::<M>(lane, results.as_slice(), column, Op::IS_PAIRED);
            if (block + 1) % per_subtile == 0 {
                self.staging.send(&self.position(block / per_subtile), Mask::loaded::<Op>());
            }
        }
    }

    /// Sends the rest, and waits until the buffers have been read. The block must not exit before.
    #[inline(always)]
    pub fn finish(mut self) {
        self.flush();
        self.staging.finish();
    }

    /// Where a subtile of the tile that is leaving belongs.
    #[inline(always)]
    fn position(&self, index: u32) -> Spot<T> {
        Spot { corner: self.leaving.corner + Self::subtile_offset(index), ..self.leaving }
    }

    /// Where a subtile lies, from the warp's first.
    #[inline(always)]
    fn subtile_offset(index: u32) -> MatrixCoord {
        let place =
            MatrixCoord::new(index / Self::SUBTILES_PER_ATOM, index % Self::SUBTILES_PER_ATOM);
        place * MatrixCoord::new(M::INSTRUCTION.m, Subtile::<T>::EXTENT.column)
    }
}

impl<M, Op: OutputOp, Mainloop> fmt::Debug for TmaStore<'_, M, Op, Mainloop> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TmaStore").field("held_count", &self.held_count).finish_non_exhaustive()
    }
}
