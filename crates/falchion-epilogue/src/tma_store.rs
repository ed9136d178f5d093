//! Hopper's way to store a tile: through shared memory, by bulk copies.

use core::marker::PhantomData;

use bytemuck::{Pod, cast};
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warp};
use falchion_core::typenum::{U16, U32};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::destination::{Destination, Spot};
use crate::runs::{Pattern, Runs};
use crate::staging::{self, Slice, Staging};
use crate::{Batch, OutputOp, Projection, Target};

/// The most slices that wait in registers, at 16 each.
const MAX_HELD: usize = 4;

/// Held slices leave this many steps of the mainloop apart, so that a buffer is free for each.
const STEPS_PER_SLICE: u32 = 2;

/// The columns of an atom that the output operation gets at once: `N` values of each thread.
struct Block<M, N>(PhantomData<(M, N)>);

impl<M: WarpgroupMma, N: Length> Pattern for Block<M, N> {
    type Len = N;

    const EXTENT: MatrixCoord = MatrixCoord::new(M::INSTRUCTION.m, 2 * N::U32);
    const RUN: u32 = M::RUN;
    const LANES_ACROSS: u32 = 4;

    #[inline(always)]
    fn thread_offset() -> MatrixCoord {
        Accumulator::<M>::thread_offset()
    }

    #[inline(always)]
    fn offset(index: u32) -> MatrixCoord {
        M::value_offset(index)
    }
}

/// One warp's store of its rows of `M`'s tiles, as `Op` finishes them. All its threads make each call.
///
/// Nothing past the edge of the matrix is written.
pub struct TmaStore<'a, M, Op: OutputOp> {
    output: &'a Op,
    staging: Staging<'a, Op::Output>,
    /// Where the warp's rows start in a tile.
    offset: MatrixCoord,
    /// Where they go, for the tile that is leaving.
    leaving: Spot<Op::Output>,
    /// The last slices of that tile, of which the last `held_count` have not left yet.
    held: [Slice<Op::Output>; MAX_HELD],
    held_count: u32,
    mma: PhantomData<M>,
}

/// The shared memory that each warp's [`TmaStore`] takes.
pub const TMA_STORE_BYTES: u32 = staging::BYTES;

impl<'a, M, Op, T> TmaStore<'a, M, Op>
where
    M: WarpgroupMma,
    Op: OutputOp<Sum = M::Sum, Output = T>,
    T: Element + Pod,
{
    const OUTPUT: Projection = Projection::PER_ELEMENT.paired(Op::IS_PAIRED);

    const SLICES_PER_ATOM: u32 = {
        let (columns, width) = (Self::OUTPUT.of(M::EXTENT).column, Slice::<T>::EXTENT.column);
        assert!(
            columns.is_multiple_of(width)
                && M::EXTENT.column.is_multiple_of(Block::<M, U32>::EXTENT.column),
            "a tile's N must be a multiple of 64, and its rows of D a multiple of 128 bytes: use a larger N"
        );
        columns / width
    };
    const SLICES: u32 = M::REPEATS * Self::SLICES_PER_ATOM;

    /// Half as many registers as the accumulator has hold all of a 16-bit tile. A product that sums in
    /// pieces needs them itself.
    const HELD: u32 = {
        let spare = if M::HAS_SHORT_SUMS { 0 } else { Accumulator::<M>::LEN / 2 };
        let slices = spare / staging::WORDS;
        let slices = if slices < MAX_HELD as u32 { slices } else { MAX_HELD as u32 };
        if slices < Self::SLICES { slices } else { Self::SLICES }
    };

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
            leaving: Spot { matrix: first, batch: 0, corner: MatrixCoord::new(0, 0) },
            held: [Slice::ZERO; MAX_HELD],
            held_count: 0,
            mma: PhantomData,
        }
    }

    /// Finishes the tile of A·B at `corner`, and sends it.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store(&mut self, accumulator: &Accumulator<M>, corner: MatrixCoord, batch: &Batch<T>) {
        self.begin(corner, batch);
        // Beside the accumulator there are registers for a copy of a block, and about 16 words of C.
        if const { size_of::<T>() < 4 } {
            self.send_by::<U32>(accumulator, corner, batch);
        } else {
            self.send_by::<U16>(accumulator, corner, batch);
        }
    }

    /// As [`store`](Self::store), unless the operation has a [light](OutputOp::light) form.
    ///
    /// All blocks finish a tile at about the same time, and memory cannot take their results at once. So
    /// the warp then holds them in spare registers and returns to the mainloop, which lets them
    /// [`trickle`](Self::trickle) out.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store_or_hold(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let Some(light) = self.output.light().filter(|_| Self::HELD > 0 && !Op::IS_PAIRED) else {
            return self.store(accumulator, corner, batch);
        };
        self.begin(corner, batch);
        let mut slice = Slice::ZERO;
        for block in 0..Accumulator::<M>::LEN / 32 {
            let sums = Array::from_fn(|index| accumulator.sums()[32 * block as usize + index]);
            let share = Runs::<Block<M, U32>, Op>::new(batch, corner + M::value_offset(32 * block));
            let (results, words) = (light.apply(sums, &share), Array::<T, U32>::WORDS as u32);
            for index in 0..words {
                let word = block * words + index;
                slice.set_word(word % staging::WORDS, results.word(index as usize));
                if (word + 1).is_multiple_of(staging::WORDS) {
                    self.hold_or_send(word / staging::WORDS, slice);
                }
            }
        }
        self.held_count = Self::HELD;
    }

    /// What is left of the last tile is sent first.
    #[inline(always)]
    fn begin(&mut self, corner: MatrixCoord, batch: &Batch<T>) {
        self.flush();
        let corner = Self::OUTPUT.of(corner + self.offset);
        self.leaving = Spot { matrix: batch.d, batch: batch.index, corner };
    }

    /// The loop stays rolled. Code that runs once for each tile is fetched more slowly than it runs.
    #[inline(always)]
    fn send_by<N: Length>(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let (blocks, width) = (Accumulator::<M>::LEN / N::U32, Self::OUTPUT.of(Block::<M, N>::EXTENT));
        let per_slice = Slice::<T>::EXTENT.column / width.column;
        for block in 0..thread::opaque(blocks) {
            let mut sums = Array::<M::Sum, N>::ZERO;
            // Registers cannot be indexed at run time, so each block has its own branch.
            for candidate in 0..blocks {
                if candidate == thread::opaque(block) {
                    let first = (candidate * N::U32) as usize;
                    // Plain copies would become a chain of selections for every block.
                    let copy = |sum| cast(thread::opaque(cast(sum)));
                    sums = Array::from_fn(|index| copy(accumulator.sums()[first + index]));
                }
            }
            let share = Runs::<Block<M, N>, Op>::new(batch, corner + M::value_offset(block * N::U32));
            let results = self.output.apply(sums, &share);

            if block % per_slice == 0 {
                self.staging.acquire();
            }
            let column = block % per_slice * width.column;
            self.staging.write::<M>(results.as_slice(), column, Op::IS_PAIRED);
            if (block + 1) % per_slice == 0 {
                self.staging.send(&self.position(block / per_slice));
            }
        }
    }

    #[inline(always)]
    fn hold_or_send(&mut self, index: u32, slice: Slice<T>) {
        match index.checked_sub(Self::SLICES - Self::HELD) {
            Some(place) => self.held[place as usize] = slice,
            None => {
                self.staging.acquire();
                self.staging.write::<M>(slice.values(), 0, false);
                self.staging.send(&self.position(index));
            }
        }
    }

    /// Sends a held slice now and then. Call it in every step of the mainloop.
    #[inline(always)]
    pub fn trickle(&mut self, step: u32) {
        if self.held_count > 0 && step.is_multiple_of(STEPS_PER_SLICE) {
            self.send_oldest();
        }
    }

    /// Sends all held slices.
    #[inline(always)]
    pub fn flush(&mut self) {
        while self.held_count > 0 {
            self.send_oldest();
        }
        // This tells the compiler that their registers are free.
        self.held = [Slice::ZERO; MAX_HELD];
    }

    /// Sends the rest, and waits until the buffers have been read. The block must not exit before.
    #[inline(always)]
    pub fn finish(mut self) {
        self.flush();
        self.staging.finish();
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn send_oldest(&mut self) {
        self.staging.acquire();
        for place in 0..Self::HELD {
            if place + self.held_count == Self::HELD {
                self.staging.write::<M>(self.held[place as usize].values(), 0, false);
            }
        }
        self.staging.send(&self.position(Self::SLICES - self.held_count));
        self.held_count -= 1;
    }

    /// Where a slice of the tile that is leaving belongs.
    #[inline(always)]
    fn position(&self, index: u32) -> Spot<T> {
        let place = MatrixCoord::new(index / Self::SLICES_PER_ATOM, index % Self::SLICES_PER_ATOM);
        let offset = place * MatrixCoord::new(M::INSTRUCTION.m, Slice::<T>::EXTENT.column);
        Spot { corner: self.leaving.corner + offset, ..self.leaving }
    }
}
