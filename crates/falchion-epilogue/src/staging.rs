//! Subtiles on their way between a warp's registers and global memory, through shared memory.

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{async_copy, matrix, thread, tma, warp};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{SwizzledTile, WarpgroupMma};

use crate::destination::{Destination, Spot};
use crate::mask::Mask;
use crate::{Projection, Source};

/// A warp fills one buffer while TMA reads another.
const BUFFERS: u32 = 2;
/// The rows of a subtile, which are those that a warp has of an atom.
const ROWS: u32 = 16;

/// The shared memory of one warp.
pub(crate) const BYTES: u32 = BUFFERS * ROWS * SwizzledTile::LINE_BYTES;
/// The registers that a subtile takes in each thread.
pub(crate) const WORDS: u32 = ROWS * SwizzledTile::LINE_BYTES / warp::THREADS / 4;

/// One thread's share of 16 rows of rounded output, one 128-byte line wide, in the accumulator's order.
#[derive(Clone, Copy)]
pub(crate) struct Subtile<T>([u32; WORDS as usize], PhantomData<T>);

impl<T: Element + Pod> Subtile<T> {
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

    /// The subtile's first `N` values.
    #[inline(always)]
    pub fn to_array<N: Length>(self) -> Array<T, N> {
        pod_read_unaligned(&cast_slice(&self.0)[..size_of::<Array<T, N>>()])
    }

    #[inline(always)]
    pub fn element(buffer: SharedPtr<u8>, at: MatrixCoord) -> SharedPtr<T> {
        buffer.offset(Self::offset(at)).cast()
    }

    #[inline(always)]
    fn offset(at: MatrixCoord) -> u32 {
        const { &Self::SHARED }.offset(PitchLinearCoord::new(at.column, at.row))
    }
}

/// Where a lane's first access to a subtile lies in a buffer. The swizzle is linear, so each other access
/// is a constant's exclusive or away, and all take one register.
#[derive(Clone, Copy)]
pub(crate) struct Lane(u32);

/// One warp's buffers. They are its own, so it never waits for another warp. The whole warp makes each call.
pub(crate) struct Staging<'a, T> {
    pub d: &'a Destination<T>,
    buffers: SharedPtr<u8>,
    /// The index of the buffer to fill.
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

    /// The calling lane. If `is_paired`, it will write every second value.
    #[inline(always)]
    pub fn lane<M: WarpgroupMma>(&self, is_paired: bool) -> Lane {
        let lane = warp::lane_id();
        Lane(Subtile::<T>::offset(match size_of::<T>() == 2 && !is_paired {
            // `stmatrix` and `ldmatrix` move a square of 16×16, and take the address of half a row.
            true => MatrixCoord::new(lane % 16, lane / 16 * 8),
            false => Projection::PER_ELEMENT.paired(is_paired).of(M::thread_offset(lane)),
        }))
    }

    /// Writes `values`, which are in the order of `M`'s accumulator, from this `column` of the subtile on.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn write<M: WarpgroupMma>(&self, lane: Lane, values: &[T], column: u32, is_paired: bool) {
        let lane = Lane(thread::opaque(lane.0) ^ Subtile::<T>::offset(MatrixCoord::new(0, column)));
        if size_of::<T>() == 2 && !is_paired {
            for (square, values) in (0..).zip(values.as_chunks::<8>().0) {
                let place = self.place(lane, M::value_offset(8 * square));
                matrix::store_four(place.cast(), pod_read_unaligned(cast_slice(values)));
            }
            return;
        }
        for (index, &pair) in (0..).zip(values.as_chunks::<2>().0) {
            let at = Projection::PER_ELEMENT.paired(is_paired).of(M::value_offset(2 * index));
            match is_paired {
                true => self.place(lane, at).store(pair[0]),
                false => self.place(lane, at).cast().store(pair),
            }
        }
    }

    /// Writes a whole subtile. If `is_paired`, each of its values stands for two of the accumulator's.
    #[inline(always)]
    pub fn write_subtile<M: WarpgroupMma>(
        &self,
        lane: Lane,
        subtile: &Subtile<T>,
        is_paired: bool,
    ) {
        // Seeing bytes taken from the subtile, the compiler would hold each in a register of its own.
        let words =
            core::array::from_fn::<_, { WORDS as usize }, _>(|at| thread::opaque(subtile.0[at]));
        if !is_paired {
            return self.write::<M>(lane, cast_slice(&words), 0, false);
        }
        let lane = Lane(thread::opaque(lane.0));
        for (index, &value) in (0..).zip(cast_slice::<_, T>(&words)) {
            let at = Projection::PER_ELEMENT.paired(true).of(M::value_offset(2 * index));
            self.place(lane, at).store(value);
        }
    }

    /// Starts copying the current buffer to its place `to` in the matrix, and moves on to the next.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn send(&mut self, to: &Spot<T>, mask: Mask) {
        // TMA sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();
        self.d.store(to, mask, self.buffer());
        self.current = (self.current + 1) % BUFFERS;
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        warp::sync();
    }

    /// Starts filling the current buffer with the subtile of `matrix` at `corner`. Loading it straight
    /// into registers would take many times as long from shared memory, which shares their path.
    ///
    /// # Safety
    /// The subtile must lie inside the matrix, with packed rows that are aligned to 16 bytes.
    #[inline(always)]
    pub unsafe fn request(&self, matrix: &Source<T>, corner: MatrixCoord) {
        const LANES_ACROSS: u32 = SwizzledTile::LINE_BYTES / 16;
        let (lane, width) = (warp::lane_id(), Subtile::<T>::EXTENT.column / LANES_ACROSS);
        for round in 0..ROWS * LANES_ACROSS / warp::THREADS {
            let row = (round * warp::THREADS + lane) / LANES_ACROSS;
            let at = MatrixCoord::new(row, lane % LANES_ACROSS * width);
            let (to, from) =
                (Subtile::<T>::element(self.buffer(), at), matrix.locate(corner + at).0);
            // SAFETY: the caller vouches for the subtile, which only this warp writes, and later.
            unsafe { async_copy::copy::<[u32; 4]>(to.cast(), from.cast()) };
        }
        async_copy::commit();
    }

    /// Waits for the subtile that was [requested](Self::request), whose elements have 16 bits.
    #[inline(always)]
    pub fn receive<M: WarpgroupMma>(&self) -> Subtile<T> {
        async_copy::wait::<0>();
        warp::sync();
        let (lane, mut subtile) = (self.lane::<M>(false), Subtile::ZERO);
        for (square, words) in (0..).zip(subtile.0.as_chunks_mut::<4>().0) {
            *words = matrix::load(self.place(lane, M::value_offset(8 * square)).cast());
        }
        subtile
    }

    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }

    /// The place that lies `at` from the lane's first.
    #[inline(always)]
    fn place(&self, lane: Lane, at: MatrixCoord) -> SharedPtr<T> {
        self.buffer().offset(lane.0 ^ Subtile::<T>::offset(at)).cast()
    }

    #[inline(always)]
    fn buffer(&self) -> SharedPtr<u8> {
        self.buffers.offset(self.current * (BYTES / BUFFERS))
    }
}
