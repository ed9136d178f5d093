//! A slice of output on its way from a warp's registers, through shared memory, to the copy engine.

use core::marker::PhantomData;

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{matrix, tma, warp};
use falchion_core::{Float, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{Accumulator, MmaAtom, SwizzledTile, TiledMma};

use crate::destination::Destination;

/// A warp fills one buffer while the copy engine reads another.
const BUFFERS: u32 = 2;

/// One thread's share of 16 rows of rounded output, one 128-byte line wide, in the accumulator's order.
#[derive(Clone, Copy)]
pub(crate) struct Slice<T>([u32; 16], PhantomData<T>);

impl<T: Float> Slice<T> {
    pub const WORDS: u32 = 16;
    pub const ZERO: Self = Self([0; 16], PhantomData);
    pub const EXTENT: MatrixCoord = {
        assert!(matches!(size_of::<T>(), 2 | 4), "the output has 16 or 32 bits");
        MatrixCoord::new(16, SwizzledTile::LINE_BYTES / size_of::<T>() as u32)
    };

    const SHARED: SwizzledTile = SwizzledTile::new::<T>(Self::EXTENT.column, Self::EXTENT.row);
    const PAIRS: u32 = Self::EXTENT.row * Self::EXTENT.column / warp::THREADS / 2;

    /// Slice number `index` of the accumulator's atom number `repeat`.
    #[inline(always)]
    pub fn round<M: TiledMma>(accumulator: &Accumulator<M>, repeat: u32, index: u32) -> Self {
        let mut slice = Self::ZERO;
        for pair in 0..Self::PAIRS {
            let rounded = T::from_f32_pair(accumulator.pair(repeat, index * Self::PAIRS + pair));
            let (words, pair) = (&mut slice.0, pair as usize);
            match size_of::<T>() {
                2 => words[pair] = bytemuck::cast(rounded),
                _ => [words[2 * pair], words[2 * pair + 1]] = bytemuck::cast(rounded),
            }
        }
        slice
    }

    /// Writes a slice of `A`'s accumulator to a buffer. The whole warp calls this.
    #[inline(always)]
    pub fn write<A: MmaAtom>(self, buffer: SharedPtr<u8>) {
        let lane = warp::lane_id();
        if size_of::<T>() == 2 {
            // `stmatrix` takes a square of 16×16, and from each lane the address of half a row of it.
            let half_row = MatrixCoord::new(lane % 16, lane / 16 * 8);
            for (square, &words) in (0..).zip(self.0.as_chunks().0) {
                let at = half_row + A::value_offset(8 * square);
                matrix::store_four(Self::element(buffer, at).cast(), words);
            }
        } else {
            for (pair, &words) in (0..).zip(self.0.as_chunks::<2>().0) {
                let at = A::thread_offset(lane) + A::value_offset(2 * pair);
                Self::element(buffer, at).cast().store(words);
            }
        }
    }

    #[inline(always)]
    fn element(buffer: SharedPtr<u8>, at: MatrixCoord) -> SharedPtr<T> {
        buffer
            .offset(const { &Self::SHARED }.offset(PitchLinearCoord::new(at.column, at.row)))
            .cast()
    }
}

/// One warp's buffers. They are its own, so it never waits for another warp.
pub(crate) struct Staging<'a, T> {
    d: &'a Destination<T>,
    buffers: SharedPtr<u8>,
    next: u32,
}

impl<'a, T: Float> Staging<'a, T> {
    pub const BYTES: u32 = BUFFERS * Slice::<T>::SHARED.bytes();

    #[inline(always)]
    pub fn new(d: &'a Destination<T>, buffers: SharedPtr<u8>) -> Self {
        Self { d, buffers, next: 0 }
    }

    /// Waits for the next buffer to be free.
    #[inline(always)]
    pub fn acquire(&mut self) -> SharedPtr<u8> {
        let buffer = self.buffers.offset(self.next * (Self::BYTES / BUFFERS));
        self.next = (self.next + 1) % BUFFERS;
        // Only the elected lane has stores to wait for.
        tma::wait_for_stores_to_read::<{ BUFFERS - 1 }>();
        warp::sync();
        buffer
    }

    /// Starts copying the slice in `buffer` to its place `to` in the matrix.
    #[inline(always)]
    pub fn send(&self, buffer: SharedPtr<u8>, to: MatrixCoord) {
        // The copy engine sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();

        if warp::elect_one() {
            self.d.store_bulk(to, buffer);
        }
        let (row, extent) = (warp::lane_id(), Slice::<T>::EXTENT);
        if self.d.has_tail_in(to.column, extent.column) && row < extent.row {
            let at = |column| MatrixCoord::new(row, column - to.column);
            self.d
                .store_tail(to.row + row, |column| Slice::<T>::element(buffer, at(column)).load());
        }
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        warp::sync();
    }

    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }
}
