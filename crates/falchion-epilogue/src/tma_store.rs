//! Hopper's way to store a tile: through shared memory, by bulk copies, during the next mainloop.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warp};
use falchion_core::typenum::{U16, U32};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::destination::{Destination, Spot};
use crate::runs::{Pattern, Runs};
use crate::staging::{Slice, Staging};
use crate::{Batch, OutputOp, Prefetcher, Projection, Target};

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
/// All blocks finish a tile at about the same time, and memory cannot take their results at once. So
/// the warp rounds them, holds them in spare registers and returns to the mainloop, which lets them
/// [`trickle`](Self::trickle) out. Nothing past the edge of the matrix is written.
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

impl<'a, M, Op, T> TmaStore<'a, M, Op>
where
    M: WarpgroupMma,
    Op: OutputOp<Sum = M::Sum, Output = T>,
    T: Element + Pod,
{
    /// The shared memory that each warp takes.
    pub const WARP_BYTES: u32 = Staging::<T>::BYTES;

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
        let slices = spare / Slice::<T>::WORDS;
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
            staging: Staging::new(d, shared.offset(warp * Self::WARP_BYTES)),
            offset: M::thread_offset(warp * warp::THREADS % M::THREADS),
            leaving: Spot { matrix: first, batch: 0, corner: MatrixCoord::new(0, 0) },
            held: [Slice::ZERO; MAX_HELD],
            held_count: 0,
            mma: PhantomData,
        }
    }

    /// Starts fetching what the output operation will read for the tile at `corner`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn prefetch(&self, corner: MatrixCoord, batch: &Batch<T>) {
        self.output.prefetch(&Prefetcher {
            batch: batch.index,
            c: (batch.c.bytes(), size_of::<T>() as u32, Self::OUTPUT),
            corner,
            extent: M::EXTENT,
            thread: thread::opaque(thread::thread_idx_x()) % M::THREADS,
            threads: M::THREADS,
        });
    }

    /// Finishes the tile of A·B at `corner`, and sends what it cannot hold. What is left of the last
    /// tile is sent first.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store(&mut self, accumulator: &Accumulator<M>, corner: MatrixCoord, batch: &Batch<T>) {
        self.flush();
        let in_d = Self::OUTPUT.of(corner + self.offset);
        self.leaving = Spot { matrix: batch.d, batch: batch.index, corner: in_d };
        // Beside the accumulator there are registers for about 16 words of C.
        if const { size_of::<T>() < 4 } {
            self.store_by::<U32>(accumulator, corner, batch);
        } else {
            self.store_by::<U16>(accumulator, corner, batch);
        }
        self.held_count = Self::HELD;
    }

    #[inline(always)]
    fn store_by<N: Length>(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let mut slice = Slice::ZERO;
        for block in 0..Accumulator::<M>::LEN / N::U32 {
            let first = block * N::U32;
            let sums = Array::from_fn(|index| accumulator.sums()[first as usize + index]);
            let share = Runs::<Block<M, N>, Op>::new(batch, corner + M::value_offset(first));
            let results = self.output.apply(sums, &share);
            if Op::IS_PAIRED {
                let halved = Array::<T, N::Half>::from_fn(|pair| results.get(2 * pair));
                self.append(&mut slice, block, &halved);
            } else {
                self.append(&mut slice, block, &results);
            }
        }
    }

    /// Adds the results of a block to `slice`, and passes that on whenever it is full.
    #[inline(always)]
    fn append<N: Length>(&mut self, slice: &mut Slice<T>, block: u32, results: &Array<T, N>) {
        let words = Array::<T, N>::WORDS as u32;
        for index in 0..words {
            let word = block * words + index;
            slice.set_word(word % Slice::<T>::WORDS, results.word(index as usize));
            if (word + 1).is_multiple_of(Slice::<T>::WORDS) {
                self.hold_or_send(word / Slice::<T>::WORDS, *slice);
            }
        }
    }

    #[inline(always)]
    fn hold_or_send(&mut self, index: u32, slice: Slice<T>) {
        match index.checked_sub(Self::SLICES - Self::HELD) {
            Some(place) => self.held[place as usize] = slice,
            None => {
                let buffer = self.staging.acquire();
                slice.write::<M>(buffer, Op::IS_PAIRED);
                self.staging.send(buffer, &self.position(index));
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
        let buffer = self.staging.acquire();
        // Registers cannot be indexed at run time, so each place has its own branch.
        for place in 0..Self::HELD {
            if place + self.held_count == Self::HELD {
                self.held[place as usize].write::<M>(buffer, Op::IS_PAIRED);
            }
        }
        self.staging.send(buffer, &self.position(Self::SLICES - self.held_count));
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
