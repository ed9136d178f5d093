//! What a block of an interleaved kernel does.

use core::marker::PhantomData;

use falchion_arch::{Resources, shared, thread};
use falchion_core::{Element, MatrixCoord};
use falchion_epilogue::{
    AccumulatorFragmentIterator, Interleaved, InterleavedEpilogue, InterleavedTileIterator,
    LinearCombination, TensorOpFragmentIterator,
};
use falchion_threadblock::mainloop::{self, Mainloop, Operands, WarpConfig, WarpGrid};
use falchion_threadblock::scheduler::TileScheduler;
use falchion_warp::TiledMma;

use crate::algorithm::Algorithm;

/// D = α·A·B + β·C, where A, C and D hold `T`. Each block has one tile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InterleavedGemm<C, Loop, T: Interleaved> {
    pub(crate) operands: Operands,
    pub(crate) c: *mut u8,
    pub(crate) d: *mut u8,
    pub(crate) extent: MatrixCoord,
    pub(crate) order: TileScheduler,
    pub(crate) output: LinearCombination<T, i32>,
    pub(crate) config: PhantomData<(C, Loop)>,
}

impl<C, Loop, T> Algorithm for InterleavedGemm<C, Loop, T>
where
    C: WarpConfig<Mma: TiledMma<Sum = i32>>,
    Loop: Mainloop,
    T: Interleaved,
{
    const BLOCK: Resources = {
        assert!(<C::Mma as TiledMma>::ElementB::BITS == T::BITS, "A and B must be equally wide");
        assert!(C::TILE.k.is_multiple_of(T::INTERLEAVE), "a tile's K must be whole groups");
        _ = TensorOpFragmentIterator::<C::Mma, T>::STEPS;
        crate::synchronous::resources::<C, Loop>().with_shared_bytes(mainloop::shared_bytes::<C>())
    };

    #[inline(always)]
    fn main(&self) {
        let corner = self.order.patch(thread::block_idx_x()) * C::TILE.mn();
        let accumulator = Loop::multiply::<C>(&self.operands, corner, shared::base());

        let corner = corner + WarpGrid::<C>::place().offset();
        // SAFETY: the host checked both matrices, each warp has its own part, and C is not stored.
        let (c, d) = unsafe {
            let tiles = InterleavedTileIterator::<C::Mma, T>::new;
            (tiles(self.c, self.extent, corner), tiles(self.d, self.extent, corner))
        };
        InterleavedEpilogue::new(self.output, c, d)
            .store(TensorOpFragmentIterator::<_, T>::new(&accumulator));
    }
}
