//! Hopper's kernel for problems with few tiles: a block for each slice of K of each tile.

use core::ops::Range;

use bytemuck::Pod;
use falchion_arch::{Resources, cluster, dependent, thread, warp, warpgroup};
use falchion_core::MatrixCoord;
use falchion_epilogue::{ClusterEpilogue, OutputOp, RoundedEpilogue, Slices};
use falchion_threadblock::Collective;
use falchion_threadblock::scheduler::{Schedule, TileDomain, Work};
use falchion_threadblock::specialized::{Arena, Roles};
use falchion_threadblock::tma_mainloop::{PartsOf, TmaMainloop};

use crate::algorithm::{Algorithm, SumOf};
use crate::matrices::Outputs;
use crate::rules::fits_twice;

/// The next kernel may start this many k-tiles before the loads end. Sooner, its prefetching would hold the loads
/// up, and later its blocks would not be ready.
const LAST_K_TILES: u32 = 4;

/// D = `Op`(A·B), where a cluster has all slices of K of one patch, and adds them up itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compact<C: Collective, Op> {
    pub(crate) parts: PartsOf<C>,
    pub(crate) outputs: Outputs<Op>,
    /// The schedule's items are the slices, and the launch has blocks for each.
    pub(crate) schedule: Schedule,
    pub(crate) slices: u32,
}

impl<C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Algorithm for Compact<C, Op> {
    /// The cluster depends on the number of slices, so the launch gives it.
    const BLOCK: Resources = Block::<C, Op>::RESOURCES.with_cluster([1; 3]);

    #[inline(always)]
    fn main(&self) {
        // A domain may read memory, which the previous kernel may still be writing.
        if !C::Tiles::IS_EVERYTHING {
            dependent::wait_for_previous();
        }
        let worklist = self.schedule.worklist(turn::<C>(C::TILE.mn()), turn::<C>(C::CLUSTER));
        match worklist.within(&self.parts.tiles, C::TILE.k).next() {
            Some(mut work) => {
                work.corner = turn::<C>(work.corner);
                Block { kernel: self, work }.run();
            }
            None => dependent::wait_for_previous(),
        }
    }
}

/// A block with its work, whose corner lies in the mainloop's product.
struct Block<'a, C: Collective, Op> {
    kernel: &'a Compact<C, Op>,
    work: Work,
}

impl<C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Roles for Block<'_, C, Op> {
    type Shared = TmaMainloop<C>;

    const CONSUMERS: u32 = TmaMainloop::<C>::CONSUMERS;
    const SHARED_BYTES: u32 = TmaMainloop::<C>::SHARED_BYTES;
    /// Whole warps take part in the cluster's barriers.
    const PRODUCER_THREADS: u32 =
        TmaMainloop::<C>::PRODUCER_THREADS.next_multiple_of(warp::THREADS);
    /// Without a producer warpgroup two small blocks fit an SM, and the next launch can start beside this one.
    const TRADES_REGISTERS: bool = false;
    const CLUSTER_BLOCKS: u32 = TmaMainloop::<C>::PATCH_BLOCKS;
    const RESIDENT_BLOCKS: u32 = 1 + fits_twice(Self::SHARED_BYTES) as u32;
    /// Each role waits for the previous kernel itself, as late as it can.
    const IS_DEPENDENT: bool = false;

    #[inline(always)]
    fn share(arena: &mut Arena) -> TmaMainloop<C> {
        TmaMainloop::new(arena).in_larger_cluster()
    }

    #[inline(always)]
    fn prologue(&self, _: &TmaMainloop<C>) {
        if thread::thread_idx_x() == Self::CONSUMER_WARPS * warp::THREADS {
            self.kernel.parts.prefetch_maps();
        }
    }

    #[inline(always)]
    fn produce(&self, mainloop: TmaMainloop<C>) {
        let Compact { parts, outputs, .. } = self.kernel;
        let is_alone = TmaMainloop::<C>::PRODUCER_THREADS == 1;
        if !is_alone || warp::elect_one() {
            if is_alone || thread::thread_idx_x() == Self::CONSUMER_WARPS * warp::THREADS {
                mainloop.prefetch(parts, &self.work, turn::<C>(outputs.extent));
            }
            dependent::wait_for_previous();
            let (mut loader, mut work) = (mainloop.loader(parts), self.work.clone());
            let Range { start, end } = work.k_tiles;
            let last = end.saturating_sub(LAST_K_TILES).max(start);
            work.k_tiles = start..last;
            loader.load_tile(&work);
            dependent::let_next_start();
            work.k_tiles = last..end;
            loader.load_tile(&work);
            // The patch's other blocks release stages in this one, which must not have exited.
            if Self::CLUSTER_BLOCKS > 1 {
                loader.finish();
            }
        }
        warp::sync();
        self.between_cluster_barriers(|| {});
    }

    #[inline(always)]
    fn consume(&self, mainloop: TmaMainloop<C>, consumer: u32) {
        dependent::wait_for_previous();
        let Compact { parts, outputs, slices, .. } = self.kernel;
        let (stages, warp, corner) =
            (mainloop.stages(), warp::index(), turn::<C>(self.work.corner));
        let accumulator = mainloop.multiplier(parts, consumer).multiply_tile(&self.work, |_| {});
        let batch = || outputs.batch(self.work.batch, self.work.row_end);
        // Both epilogues take the place of the stages.
        Self::sync_consumers();

        if const { !C::IS_SWAPPED } && *slices == 1 {
            let first = corner + TmaMainloop::<C>::offset(consumer);
            let last = corner + C::TILE.mn() - MatrixCoord::new(1, 1);
            let epilogue = RoundedEpilogue::new(stages, warp);
            if epilogue.try_store(&accumulator, [first, last], &outputs.op, &batch()) {
                return;
            }
        }
        let epilogue = ClusterEpilogue::new(stages, Self::CONSUMERS, C::IS_SWAPPED);
        epilogue.leave(&accumulator, consumer);
        if *slices == 1 {
            Self::sync_consumers();
        }
        self.between_cluster_barriers(
            #[inline(always)]
            || {
                let (rank_step, rank) = (Self::CLUSTER_BLOCKS, cluster::block_rank());
                let slices = Slices { count: *slices, rank_step, rank };
                epilogue.store((warp, Self::CONSUMER_WARPS), slices, corner, &outputs.op, &batch());
            },
        );
    }
}

impl<C: Collective, Op> Block<'_, C, Op> {
    /// Consumer warps in a block. They have the lowest indices, and the producer's warps follow them.
    const CONSUMER_WARPS: u32 = TmaMainloop::<C>::CONSUMERS * warpgroup::THREADS / warp::THREADS;

    /// Calls `read` once all blocks have left their slices' accumulators in shared memory, and then keeps this
    /// block alive until all have read. Every thread calls this.
    #[inline(always)]
    fn between_cluster_barriers(&self, read: impl FnOnce()) {
        if self.kernel.slices > 1 {
            cluster::sync();
        }
        read();
        if self.kernel.slices > 1 {
            cluster::meet();
        }
    }

    #[inline(always)]
    fn sync_consumers() {
        let barrier = TmaMainloop::<C>::FIRST_FREE_BARRIER;
        thread::sync_some_threads(barrier, Self::CONSUMER_WARPS * warp::THREADS);
    }
}

/// Converts between a position in D and one in the mainloop's product.
#[inline(always)]
const fn turn<C: Collective>(at: MatrixCoord) -> MatrixCoord {
    if C::IS_SWAPPED { at.transposed() } else { at }
}
