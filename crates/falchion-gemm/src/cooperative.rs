//! The kernel in which a block computes one tile, and all its warps copy, multiply and store.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Resources, shared, thread, warp};
use falchion_epilogue::{OutputOp, Source, StandardEpilogue, Target};
use falchion_threadblock::mainloop::{self, Mainloop, Operands, WarpConfig, WarpGrid};
use falchion_threadblock::scheduler::TileScheduler;
use falchion_warp::TiledMma;

use crate::algorithm::{Algorithm, SumOf};

/// D = `output`(A·B), with the mainloop `Loop`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Cooperative<C, Loop, Op: OutputOp> {
    pub(crate) operands: Operands,
    pub(crate) c: Source<Op::Output>,
    pub(crate) d: Target<Op::Output>,
    pub(crate) scheduler: TileScheduler,
    pub(crate) output: Op,
    pub(crate) config: PhantomData<(C, Loop)>,
}

impl<C, Loop, Op> Algorithm for Cooperative<C, Loop, Op>
where
    C: WarpConfig,
    Loop: Mainloop,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    const RESOURCES: Resources = resources::<C, Loop>();

    #[inline(always)]
    fn run(&self) {
        let corner = self.scheduler.patch(thread::block_idx_x()) * C::TILE.mn();
        let accumulator = Loop::multiply::<C>(&self.operands, corner, shared::base());

        let warp = WarpGrid::<C>::place();
        StandardEpilogue::new(shared::base(), warp.part(), warp.partition(), C::PARTITIONS).store(
            &accumulator,
            corner + warp.offset(),
            &self.output,
            &self.c,
            &self.d,
        );
    }
}

/// What a block takes. In a constant it stops compilation, naming the rule, if `C` breaks one.
pub const fn resources<C: WarpConfig, Loop: Mainloop>() -> Resources {
    let is_mainloop_newer = Loop::ARCH.capability() > C::Mma::ARCH.capability();
    let arch = if is_mainloop_newer { Loop::ARCH } else { C::Mma::ARCH };
    let threads = WarpGrid::<C>::THREADS;
    // The epilogue takes over the stages' memory.
    let stages = mainloop::shared_bytes::<C>();
    let bands = threads / warp::THREADS * StandardEpilogue::<C::Mma>::WARP_BYTES;
    Resources::new(arch, threads).with_shared_bytes(if stages > bands { stages } else { bands })
}
