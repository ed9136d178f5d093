//! A slice of output on its way from a warp's registers, through shared memory, to the copy engine.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{matrix, thread, tma, warp};
use falchion_core::{Element, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{SwizzledTile, WarpgroupMma};

use crate::destination::{Destination, Spot};

/// A warp fills one buffer while the copy engine reads another.
const BUFFERS: u32 = 2;

/// One thread's share of 16 rows of rounded output, one 128-byte line wide, in the accumulator's order.
#[derive(Clone, Copy)]
pub(crate) struct Slice<T>([u32; 16], PhantomData<T>);

impl<T: Element + Pod> Slice<T> {
    pub const WORDS: u32 = 16;
    pub const ZERO: Self = Self([0; 16], PhantomData);
    pub const EXTENT: MatrixCoord = {
        assert!(matches!(size_of::<T>(), 1 | 2 | 4), "the output has 8, 16 or 32 bits");
        MatrixCoord::new(16, SwizzledTile::LINE_BYTES / size_of::<T>() as u32)
    };

    const SHARED: SwizzledTile = SwizzledTile::new::<T>(Self::EXTENT.column, Self::EXTENT.row);

    #[inline(always)]
    pub fn set_word(&mut self, index: u32, word: u32) {
        self.0[index as usize] = word;
    }

    /// Writes a slice of `M`'s accumulator, or of its pairs of columns, to a buffer. The whole warp calls this.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn write<M: WarpgroupMma>(self, buffer: SharedPtr<u8>, is_paired: bool) {
        let lane = warp::lane_id();
        if is_paired {
            // Otherwise the addresses would wait in registers throughout the mainloop.
            let lane = thread::opaque(lane) % warp::THREADS;
            for (index, &value) in (0..).zip(bytemuck::cast_slice::<_, T>(&self.0)) {
                let at = M::thread_offset(lane) + M::value_offset(2 * index);
                Self::element(buffer, MatrixCoord::new(at.row, at.column / 2)).store(value);
            }
        } else if size_of::<T>() == 2 {
            // `stmatrix` takes a square of 16×16, and from each lane the address of half a row of it.
            let half_row = MatrixCoord::new(lane % 16, lane / 16 * 8);
            for (square, &words) in (0..).zip(self.0.as_chunks().0) {
                let at = half_row + M::value_offset(8 * square);
                matrix::store_four(Self::element(buffer, at).cast(), words);
            }
        } else {
            for (index, &pair) in (0..).zip(bytemuck::cast_slice::<_, [T; 2]>(&self.0)) {
                let at = M::thread_offset(lane) + M::value_offset(2 * index);
                Self::element(buffer, at).cast().store(pair);
            }
        }
    }

    #[inline(always)]
    pub fn element(buffer: SharedPtr<u8>, at: MatrixCoord) -> SharedPtr<T> {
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

impl<'a, T: Element + Pod> Staging<'a, T> {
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
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn send(&self, buffer: SharedPtr<u8>, to: &Spot<T>) {
        // The copy engine sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();

        if warp::elect_one() {
            self.d.store_bulk(to, buffer);
        }
        self.d.store_tail(to, buffer);
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        warp::sync();
    }

    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }
}
