//! Hopper's persistent kernel: a producer loads k-tiles, and consumer warpgroups multiply and store.

mod block;
mod epilogue;

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{Resources, dependent, thread, warp};
use falchion_epilogue::OutputOp;
use falchion_threadblock::Collective;
use falchion_threadblock::scheduler::{Schedule, TileDomain, Within, Work};
use falchion_threadblock::specialized::{Arena, Roles};
use falchion_threadblock::tma_mainloop::{PartsOf, TmaMainloop};

pub(crate) use self::block::Block;
use self::epilogue::Epilogue;
pub(crate) use self::epilogue::Results;
use crate::algorithm::{Algorithm, SumOf, turn};
use crate::reductions;

/// D = `Op`(A·B), tile after tile.
///
/// The tensor cores barely pause between tiles: the producer is already some stages into the next one, the
/// consumers end a few k-tiles apart, and a finished tile leaves while the next is multiplied.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WarpSpecialized<C: Collective, Op: OutputOp> {
    pub(crate) parts: PartsOf<C>,
    pub(crate) results: Results<Op>,
    pub(crate) schedule: Schedule,
}

impl<C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Roles for WarpSpecialized<C, Op> {
    /// The consumers' buffers for their stores, and the ring of stages.
    type Shared = (SharedPtr<u8>, TmaMainloop<C>);

    const CONSUMERS: u32 = TmaMainloop::<C>::CONSUMERS;
    const SHARED_BYTES: u32 = Block::<C>::SHARED_BYTES;
    const PRODUCER_THREADS: u32 = TmaMainloop::<C>::PRODUCER_THREADS;
    const HAS_BUSY_PRODUCER: bool = TmaMainloop::<C>::HAS_BUSY_PRODUCER;
    const CLUSTER_BLOCKS: u32 = TmaMainloop::<C>::PATCH_BLOCKS;
    const RESIDENT_BLOCKS: u32 = Block::<C>::RESIDENT;
    const IS_DEPENDENT: bool = true;

    #[inline(always)]
    fn share(arena: &mut Arena) -> Self::Shared {
        (arena.tiles(Block::<C>::STORE_BYTES), TmaMainloop::new(arena))
    }

    #[inline(always)]
    fn prologue(&self, (_, mainloop): &Self::Shared) {
        if thread::thread_idx_x() == 0 {
            self.parts.prefetch_maps();
            self.results.d.prefetch();
        }
        // Groups and domains read memory, which the previous kernel may still be writing.
        let is_known = C::Tiles::IS_EVERYTHING && !self.schedule.has_groups();
        if thread::thread_idx_x() == warp::THREADS
            && is_known
            && let Some(work) = self.worklist().peek()
        {
            mainloop.prefetch(
                &self.parts,
                &turned::<C>(&work),
                turn::<C>(self.results.outputs.extent),
            );
        }
    }

    #[inline(always)]
    fn produce(&self, (_, mainloop): Self::Shared) {
        let mut loader = mainloop.loader(&self.parts);
        for work in self.worklist() {
            loader.load_tile(&turned::<C>(&work));
        }
        dependent::let_next_start();
        loader.finish();
    }

    #[inline(always)]
    fn assist(&self, _: Self::Shared, consumer: u32) {
        Epilogue::<C, Op>::prefetch_inputs(&self.results, self.worklist(), consumer);
    }

    #[inline(always)]
    fn consume(&self, (buffers, mainloop): Self::Shared, consumer: u32) {
        let mut multiplier = mainloop.multiplier(&self.parts, consumer).staggered();
        let mut epilogue = Epilogue::<C, Op>::new(&self.results, &self.schedule, buffers, consumer);
        let mut worklist = self.worklist();
        while let Some(work) = multiplier.next_work(&mut worklist) {
            let Some(tile) = epilogue.begin(&work) else {
                multiplier.skip_tile(&work);
                continue;
            };
            let accumulator = multiplier.multiply_tile(
                &turned::<C>(&work),
                #[inline(always)]
                |k_tile| epilogue.overlap(&work, tile, k_tile),
            );
            epilogue.store(&work, tile, accumulator);
            // Unless the lanes provably meet, ptxas keeps the worklist out of the uniform registers.
            warp::sync();
        }
        epilogue.finish();
    }
}

impl<C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Algorithm
    for WarpSpecialized<C, Op>
{
    const BLOCK: Resources = Self::RESOURCES;

    #[inline(always)]
    fn main(&self) {
        if reductions::is_finishing::<Op>() {
            let patch = turn::<C>(C::TILE.mn() * C::CLUSTER);
            return reductions::finish::<_, true>(
                &self.results.outputs.op,
                &self.parts.tiles,
                patch,
            );
        }
        match const { !C::IS_SWAPPED } && self.results.partials.is_combining() {
            true => self.results.combine::<C>(&self.schedule, &self.parts.tiles),
            false => self.run(),
        }
    }
}

impl<C: Collective, Op: OutputOp> WarpSpecialized<C, Op> {
    #[inline(always)]
    fn worklist(&self) -> Within<'_, C::Tiles> {
        self.schedule
            .worklist(turn::<C>(C::TILE.mn()), turn::<C>(C::CLUSTER))
            .within(&self.parts.tiles, C::TILE.k)
    }
}

/// `work` with its corner in the mainloop's product.
#[inline(always)]
fn turned<C: Collective>(work: &Work) -> Work {
    let mut turned = work.clone();
    turned.corner = turn::<C>(work.corner);
    turned
}
