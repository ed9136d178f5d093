//! What a block of an interleaved kernel does.

use falchion_arch::{Resources, shared, thread};
use falchion_core::{Element, MatrixCoord};
use falchion_epilogue::{
    AccumulatorFragmentIterator, Interleaved, InterleavedEpilogue, InterleavedTileIterator,
    LinearCombination, TensorOpFragmentIterator,
};
use falchion_threadblock::mainloop::{self, Mainloop, Operands, WarpConfig, WarpGrid};
use falchion_threadblock::scheduler::TileScheduler;
use falchion_warp::TiledMma;

/// All that crosses the launch of D = α·A·B + β·C, where A, C and D hold `T`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arguments<T: Interleaved> {
    pub(super) operands: Operands,
    pub(super) c: *const u8,
    pub(super) d: *mut u8,
    pub(super) extent: MatrixCoord,
    pub(super) scheduler: TileScheduler,
    pub(super) output: LinearCombination<T, i32>,
}

impl<T: Interleaved> Arguments<T> {
    /// The kernel's body.
    #[inline(always)]
    pub fn run<C: WarpConfig<Mma: TiledMma<Sum = i32>>, Loop: Mainloop>(&self) {
        let corner = self.scheduler.patch(thread::block_idx_x()) * C::TILE.mn();
        let accumulator = Loop::multiply::<C>(&self.operands, corner, shared::base());

        let corner = corner + WarpGrid::<C>::place().offset();
        // SAFETY: the host checked both matrices, each warp has its own part, and C is not stored.
        let (c, d) = unsafe {
            let tiles = InterleavedTileIterator::<C::Mma, T>::new;
            (tiles(self.c.cast_mut(), self.extent, corner), tiles(self.d, self.extent, corner))
        };
        InterleavedEpilogue::new(self.output, c, d)
            .store(TensorOpFragmentIterator::<_, T>::new(&accumulator));
    }

    /// What a block takes. In a constant it stops compilation, naming the rule, if `C` breaks one.
    pub const fn resources<C: WarpConfig, Loop: Mainloop>() -> Resources {
        assert!(<C::Mma as TiledMma>::ElementB::BITS == T::BITS, "A and B must be equally wide");
        assert!(C::TILE.k.is_multiple_of(T::INTERLEAVE), "a tile's K must be whole groups");
        _ = TensorOpFragmentIterator::<C::Mma, T>::STEPS;
        crate::cooperative::resources::<C, Loop>().with_shared_bytes(mainloop::shared_bytes::<C>())
    }
}
