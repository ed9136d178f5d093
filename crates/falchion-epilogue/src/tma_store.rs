//! Hopper's way to store a tile: through shared memory, then by bulk copies.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{matrix, tma, warp};
use falchion_core::{Float, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{Accumulator, MmaAtom, SwizzledTile, TiledMma};

use crate::destination::Destination;

/// The rows of an atom that one warp holds.
const ROWS: u32 = 16;

/// A warp fills one buffer while the copy engine reads another.
const BUFFERS: u32 = 2;

/// One warp's store of row-major `T`. All its threads make each call.
///
/// The warp cuts its rows into slices one 128-byte line wide, and sends each through a buffer of its
/// own. So it never waits for another warp, and is back in the mainloop while its last slices are
/// still leaving. Nothing past the edge of the matrix is written.
pub struct TmaStore<'a, T> {
    d: &'a Destination<T>,
    buffers: SharedPtr<u8>,
    next_buffer: u32,
    /// Among the warps that store.
    warp: u32,
}

impl<'a, T: Float> TmaStore<'a, T> {
    /// The (contiguous, strided) box for the tensor map of D, which takes [`SwizzledTile::MODE`].
    pub const BOX: [u32; 2] = [SwizzledTile::LINE_BYTES / size_of::<T>() as u32, ROWS];
    /// The shared memory that each warp takes.
    pub const WARP_BYTES: u32 = BUFFERS * Self::SLICE.bytes();

    const SLICE: SwizzledTile = SwizzledTile::new::<T>(Self::BOX[0], ROWS);
    /// The pairs that a thread holds of one slice.
    const PAIRS: u32 = Self::BOX[0] * ROWS / warp::THREADS / 2;

    /// The store of warp number `warp` among those that share the memory at `shared`, which is
    /// aligned to 1024 bytes. Warp 0 is the first of a warpgroup.
    #[inline(always)]
    pub fn new(d: &'a Destination<T>, shared: SharedPtr<u8>, warp: u32) -> Self {
        let buffers = shared.offset(warp * Self::WARP_BYTES);
        Self { d, buffers, next_buffer: 0, warp }
    }

    /// Rounds this warp's rows of the tile at `corner`, and starts writing them.
    #[inline(always)]
    pub fn store<M: TiledMma>(&mut self, accumulator: &Accumulator<M>, corner: MatrixCoord) {
        const {
            assert!(matches!(size_of::<T>(), 2 | 4), "the output has 16 or 32 bits");
            let is_whole = M::EXTENT.column.is_multiple_of(Self::BOX[0]);
            assert!(is_whole, "a tile's rows of output must be a multiple of 128 bytes");
        }
        let corner = corner + M::Atom::thread_offset(self.warp * warp::THREADS % M::Atom::THREADS);
        for repeat in 0..M::REPEATS {
            for slice in 0..Accumulator::<M>::PAIRS / Self::PAIRS {
                let first_pair = slice * Self::PAIRS;
                let buffer = self.acquire();
                Self::fill(buffer, accumulator, repeat, first_pair);
                self.send(buffer, corner + Accumulator::<M>::pair_offset(repeat, first_pair));
            }
        }
        // Seeing the lanes meet again, ptxas keeps the caller's loop in uniform registers.
        warp::sync();
    }

    /// Waits until the buffers have been read, which must happen before the block exits.
    #[inline(always)]
    pub fn finish(self) {
        tma::wait_for_stores_to_read::<0>();
    }

    /// Waits for the oldest buffer to be free. Lanes that have sent nothing pass straight through.
    #[inline(always)]
    fn acquire(&mut self) -> SharedPtr<u8> {
        tma::wait_for_stores_to_read::<{ BUFFERS - 1 }>();
        warp::sync();
        let buffer = self.buffers.offset(self.next_buffer * const { Self::SLICE.bytes() });
        self.next_buffer = (self.next_buffer + 1) % BUFFERS;
        buffer
    }

    #[inline(always)]
    fn fill<M: TiledMma>(
        buffer: SharedPtr<u8>,
        accumulator: &Accumulator<M>,
        repeat: u32,
        first: u32,
    ) {
        let lane = warp::lane_id();
        if size_of::<T>() == 2 {
            // `stmatrix` takes four pairs, 16×16 elements, and from each lane the address of half a row.
            let half_row = MatrixCoord::new(lane % ROWS, lane / ROWS * 8);
            for square in 0..Self::PAIRS / 4 {
                let mut words = [0; 4];
                for (pair, word) in (first + 4 * square..).zip(&mut words) {
                    *word = bytemuck::cast(T::from_f32_pair(accumulator.pair(repeat, pair)));
                }
                let at = half_row + Accumulator::<M>::pair_offset(0, 4 * square);
                matrix::store_four(Self::element(buffer, at).cast(), words);
            }
        } else {
            for pair in 0..Self::PAIRS {
                let at = M::Atom::thread_offset(lane) + Accumulator::<M>::pair_offset(0, pair);
                let rounded = T::from_f32_pair(accumulator.pair(repeat, first + pair));
                Self::element(buffer, at).cast().store(rounded);
            }
        }
    }

    #[inline(always)]
    fn send(&self, buffer: SharedPtr<u8>, to: MatrixCoord) {
        // The copy engine sees ordinary stores only after their thread's fence.
        shared::fence_for_async();
        warp::sync();
        if warp::elect_one() {
            self.d.store_bulk(to, buffer);
        }
        let row = warp::lane_id();
        if self.d.has_tail_in(to.column, Self::BOX[0]) && row < ROWS {
            let element = |column| Self::element(buffer, MatrixCoord::new(row, column - to.column));
            self.d.store_tail(to.row + row, |column| element(column).cast().load());
        }
    }

    #[inline(always)]
    fn element(buffer: SharedPtr<u8>, at: MatrixCoord) -> SharedPtr<u8> {
        buffer.offset(const { &Self::SLICE }.offset(PitchLinearCoord::new(at.column, at.row)))
    }
}
