//! Hopper's kernel for problems with few tiles: a block for each slice of K of each tile.

use core::ops::Range;

use bytemuck::Pod;
use falchion_arch::{Resources, cluster, dependent, thread, warp, warpgroup};
use falchion_core::MatrixCoord;
use falchion_epilogue::internal::Mask;
use falchion_epilogue::{ClusterEpilogue, OutputOp, RoundedEpilogue, Slices};
use falchion_threadblock::Collective;
use falchion_threadblock::scheduler::{Schedule, TileDomain, Work};
use falchion_threadblock::specialized::{Arena, Roles};
use falchion_threadblock::tma_mainloop::{PartsOf, TmaMainloop};
use falchion_warp::Accumulator;

use crate::algorithm::{Algorithm, SumOf, turn};
use crate::matrices::Outputs;
use crate::reductions;
use crate::rules::fits_twice;

/// The next kernel may start this many k-tiles before the loads end. Sooner, its prefetching would hold the loads
/// up, and later its blocks would not be ready.
const LAST_K_TILES: u32 = 4;

const WARPS_PER_GROUP: u32 = warpgroup::THREADS / warp::THREADS;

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
        let (tile, cluster) = (turn::<C>(C::TILE.mn()), turn::<C>(C::CLUSTER));
        if reductions::is_finishing::<Op>() {
            return reductions::finish::<_, true>(
                &self.outputs.op,
                &self.parts.tiles,
                tile * cluster,
            );
        }
        // Groups and domains read memory, which the previous kernel may still be writing.
        if !C::Tiles::IS_EVERYTHING || self.schedule.walks_groups() {
            dependent::wait_for_previous();
        }
        let work = if const { C::Tiles::IS_EVERYTHING } {
            self.schedule.only_work(tile, cluster)
        } else {
            self.schedule.worklist(tile, cluster).within(&self.parts.tiles, C::TILE.k).next()
        };
        if let Some(mut work) = work {
            work.corner = turn::<C>(work.corner);
            Block { kernel: self, work }.run();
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
    /// Only the largest tiles need its registers.
    const TRADES_REGISTERS: bool = matches!(
        (Self::CONSUMERS, Accumulator::<C::Mma>::LEN + TmaMainloop::<C>::STEP_REGISTERS),
        (2, 129..) | (3, 64..)
    );
    /// They only take part in the cluster's barriers, as every warp must.
    const HELPERS: u32 = WARPS_PER_GROUP - 1;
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
        if thread::thread_idx_x() == Self::FIRST_PRODUCER {
            self.kernel.parts.prefetch_maps();
        }
    }

    #[inline(always)]
    fn produce(&self, mainloop: TmaMainloop<C>) {
        let Compact { parts, outputs, .. } = self.kernel;
        let is_alone = TmaMainloop::<C>::PRODUCER_THREADS == 1;
        let (is_loading, mut loader) = (!is_alone || warp::elect_one(), mainloop.loader(parts));
        if is_loading {
            if is_alone || thread::thread_idx_x() == Self::FIRST_PRODUCER {
                loader.prefetch(&self.work, turn::<C>(outputs.extent));
            }
            dependent::wait_for_previous();
            let mut work = self.work.clone();
            let Range { start, end } = work.k_tiles;
            let last = end.saturating_sub(LAST_K_TILES).max(start);
            work.k_tiles = start..last;
            loader.load_tile(&work);
            dependent::let_next_start();
            work.k_tiles = last..end;
            loader.load_tile(&work);
        }
        warp::sync();
        // Bringing a vector into L1 means waiting for it, and now the producer has time for that.
        let (corner, tile) = (turn::<C>(self.work.corner), turn::<C>(C::TILE.mn()));
        outputs.op.inputs(
            &outputs.batch(self.work.batch, self.work.row_end),
            #[inline(always)]
            |input| {
                if input.is_vector() {
                    input.prefetch(corner, tile);
                }
            },
        );
        // The patch's other blocks release stages in this one, which must not have exited.
        if Self::CLUSTER_BLOCKS > 1 && is_loading {
            loader.finish();
        }
        warp::sync();
        self.between_cluster_barriers(|| {});
    }

    #[inline(always)]
    fn assist(&self, _: TmaMainloop<C>, _: u32) {
        dependent::wait_for_previous();
        self.between_cluster_barriers(|| {});
    }

    #[inline(always)]
    fn consume(&self, mainloop: TmaMainloop<C>, consumer: u32) {
        dependent::wait_for_previous();
        let Compact { parts, outputs, schedule, slices } = self.kernel;
        let warp = warp::index() - Self::TRADES_REGISTERS as u32 * WARPS_PER_GROUP;
        let (stages, corner) = (mainloop.stages(), turn::<C>(self.work.corner));
        let batch = || outputs.batch(thread::opaque(self.work.batch), self.work.row_end);
        // While the first stage fills, each warp brings some rows of the operation's matrices into L2.
        let tile = turn::<C>(C::TILE.mn());
        let rows = MatrixCoord::new(tile.row / Self::CONSUMER_WARPS, tile.column);
        outputs.op.inputs(
            &batch(),
            #[inline(always)]
            |input| {
                if !input.is_vector() {
                    input.prefetch(corner + MatrixCoord::new(warp * rows.row, 0), rows);
                }
            },
        );
        warp::sync();
        let accumulator = mainloop.multiplier(parts, consumer).multiply_tile(&self.work, |_| {});
        // Both epilogues take the place of the stages.
        Self::sync_consumers();

        if const { !C::IS_SWAPPED }
            && !schedule.is_sliced() & Mask::loaded::<Op>().has_all(corner, tile)
        {
            let first = corner + TmaMainloop::<C>::offset(consumer);
            let last = corner + C::TILE.mn() - MatrixCoord::new(1, 1);
            let epilogue = RoundedEpilogue::new(stages, warp);
            if epilogue.try_store(&accumulator, [first, last], &outputs.op, &batch()) {
                return;
            }
        }
        let epilogue = ClusterEpilogue::new(stages, C::TILE.mn(), C::IS_SWAPPED);
        epilogue.leave(&accumulator, TmaMainloop::<C>::offset(consumer), 0);
        if !schedule.is_sliced() {
            Self::sync_consumers();
        }
        self.between_cluster_barriers(
            #[inline(always)]
            || {
                let (rank_step, rank) = (Self::CLUSTER_BLOCKS, cluster::block_rank());
                let slices = match schedule.is_sliced() {
                    true => Slices { count: *slices, rank_step, rank },
                    false => Slices::WHOLE,
                };
                let warps = (warp, Self::CONSUMER_WARPS);
                epilogue.store::<Op, false>(warps, slices, corner, &outputs.op, &batch());
            },
        );
    }
}

impl<C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Block<'_, C, Op> {
    const CONSUMER_WARPS: u32 = TmaMainloop::<C>::CONSUMERS * WARPS_PER_GROUP;
    /// The producer's first thread. It follows the consumers, unless it gives them registers.
    const FIRST_PRODUCER: u32 =
        if Self::TRADES_REGISTERS { 0 } else { Self::CONSUMER_WARPS * warp::THREADS };

    /// Calls `read` once all blocks have left their slices' accumulators in shared memory, and then keeps this
    /// block alive until all have read. Every thread calls this.
    #[inline(always)]
    fn between_cluster_barriers(&self, read: impl FnOnce()) {
        if self.kernel.schedule.is_sliced() {
            cluster::sync_shared();
        }
        read();
        if self.kernel.schedule.is_sliced() {
            cluster::meet();
        }
    }

    #[inline(always)]
    fn sync_consumers() {
        let barrier = TmaMainloop::<C>::FIRST_FREE_BARRIER;
        thread::sync_some_threads(barrier, Self::CONSUMER_WARPS * warp::THREADS);
    }
}
