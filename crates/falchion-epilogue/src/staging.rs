//! Slices on their way between a warp's registers and global memory, through shared memory.

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{async_copy, matrix, tma, warp};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{SwizzledTile, WarpgroupMma};

use crate::Source;
use crate::destination::{Destination, Spot};

/// A warp fills one buffer while the copy engine reads another.
const BUFFERS: u32 = 2;
/// The rows of a slice, which are those that a warp has of an atom.
const ROWS: u32 = 16;

/// The shared memory of one warp.
pub(crate) const BYTES: u32 = BUFFERS * ROWS * SwizzledTile::LINE_BYTES;
/// The registers that a slice takes in each thread.
pub(crate) const WORDS: u32 = ROWS * SwizzledTile::LINE_BYTES / warp::THREADS / 4;

/// One thread's share of 16 rows of rounded output, one 128-byte line wide, in the accumulator's order.
#[derive(Clone, Copy)]
pub(crate) struct Slice<T>([u32; WORDS as usize], PhantomData<T>);

impl<T: Element + Pod> Slice<T> {
    pub const ZERO: Self = Self([0; WORDS as usize], PhantomData);
    pub const EXTENT: MatrixCoord = {
        assert!(matches!(size_of::<T>(), 1 | 2 | 4), "the output has 8, 16 or 32 bits");
        MatrixCoord::new(ROWS, SwizzledTile::LINE_BYTES / size_of::<T>() as u32)
    };

    const SHARED: SwizzledTile = SwizzledTile::new::<T>(Self::EXTENT.column, Self::EXTENT.row);

    #[inline(always)]
    pub fn set_word(&mut self, index: u32, word: u32) {
        self.0[index as usize] = word;
    }

    /// Its first `N` values.
    #[inline(always)]
    pub fn to_array<N: Length>(self) -> Array<T, N> {
        pod_read_unaligned(&cast_slice(&self.0)[..size_of::<Array<T, N>>()])
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn element(buffer: SharedPtr<u8>, at: MatrixCoord) -> SharedPtr<T> {
        buffer
            .offset(const { &Self::SHARED }.offset(PitchLinearCoord::new(at.column, at.row)))
            .cast()
    }
}

/// One warp's buffers. They are its own, so it never waits for another warp. The whole warp makes each call.
pub(crate) struct Staging<'a, T> {
    pub d: &'a Destination<T>,
    buffers: SharedPtr<u8>,
    /// The one to fill.
    current: u32,
}

impl<'a, T: Element + Pod> Staging<'a, T> {
    #[inline(always)]
    pub fn new(d: &'a Destination<T>, buffers: SharedPtr<u8>) -> Self {
        Self { d, buffers, current: 0 }
    }

    /// Waits for the current buffer to be free.
    #[inline(always)]
    pub fn acquire(&self) {
        // Only the elected lane has stores to wait for.
        tma::wait_for_stores_to_read::<{ BUFFERS - 1 }>();
        warp::sync();
    }

    /// Writes the `values` of this `lane`, which are in the order of `M`'s accumulator, from this `column` of the slice on.
    /// If `is_paired`, it writes every second one.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn write<M: WarpgroupMma>(&self, lane: u32, values: &[T], column: u32, is_paired: bool) {
        let element = |at| Slice::<T>::element(self.buffer(), at + MatrixCoord::new(0, column));
        if size_of::<T>() == 2 && !is_paired {
            for (square, values) in (0..).zip(values.as_chunks::<8>().0) {
                let at = half_row::<M>(lane, square);
                matrix::store_four(element(at).cast(), pod_read_unaligned(cast_slice(values)));
            }
            return;
        }
        for (index, &pair) in (0..).zip(values.as_chunks::<2>().0) {
            let at = M::thread_offset(lane) + M::value_offset(2 * index);
            match is_paired {
                true => element(MatrixCoord::new(at.row, at.column / 2)).store(pair[0]),
                false => element(at).cast().store(pair),
            }
        }
    }

    /// Starts copying the current buffer to its place `to` in the matrix, and moves on to the next.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn send(&mut self, to: &Spot<T>) {
        // The copy engine sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();
        self.d.store(to, self.buffer());
        self.current = (self.current + 1) % BUFFERS;
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        warp::sync();
    }

    /// Starts filling the current buffer with the slice of `matrix` at `corner`. Loading it straight
    /// into registers would take many times as long from shared memory, which shares their path.
    ///
    /// # Safety
    /// The slice must lie inside the matrix, with packed rows that are aligned to 16 bytes.
    #[inline(always)]
    pub unsafe fn request(&self, matrix: &Source<T>, corner: MatrixCoord) {
        const LANES_ACROSS: u32 = SwizzledTile::LINE_BYTES / 16;
        let (lane, width) = (warp::lane_id(), Slice::<T>::EXTENT.column / LANES_ACROSS);
        for round in 0..ROWS * LANES_ACROSS / warp::THREADS {
            let row = (round * warp::THREADS + lane) / LANES_ACROSS;
            let at = MatrixCoord::new(row, lane % LANES_ACROSS * width);
            let (to, from) = (Slice::<T>::element(self.buffer(), at), matrix.locate(corner + at).0);
            // SAFETY: the caller vouches for the slice, which only this warp writes, and later.
            unsafe { async_copy::copy::<[u32; 4]>(to.cast(), from.cast()) };
        }
        async_copy::commit();
    }

    /// Waits for the slice that was [requested](Self::request), whose elements have 16 bits.
    #[inline(always)]
    pub fn receive<M: WarpgroupMma>(&self) -> Slice<T> {
        async_copy::wait::<0>();
        warp::sync();
        let (lane, mut slice) = (warp::lane_id(), Slice::ZERO);
        for (square, words) in (0..).zip(slice.0.as_chunks_mut::<4>().0) {
            let at = half_row::<M>(lane, square);
            *words = matrix::load(Slice::<T>::element(self.buffer(), at).cast());
        }
        slice
    }

    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }

    #[inline(always)]
    fn buffer(&self) -> SharedPtr<u8> {
        self.buffers.offset(self.current * (BYTES / BUFFERS))
    }
}

/// `stmatrix` and `ldmatrix` move a square of 16×16, and take from each lane the address of half a row.
#[inline(always)]
fn half_row<M: WarpgroupMma>(lane: u32, square: u32) -> MatrixCoord {
    MatrixCoord::new(lane % 16, lane / 16 * 8) + M::value_offset(8 * square)
}
