//! Hopper's kernel for problems with few tiles: a block for each slice of a tile.

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, cluster, dependent, shared, thread, warp, warpgroup};
use falchion_core::MatrixCoord;
use falchion_epilogue::{ClusterEpilogue, OutputOp, RoundedEpilogue, Slices};
use falchion_threadblock::scheduler::{Schedule, Work};
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};

use crate::algorithm::{Algorithm, SumOf};
use crate::block_plan;
use crate::matrices::Outputs;

/// The next kernel may start this many steps before the loads end. Sooner, its prefetching would hold them
/// up, and later its blocks would not be ready.
const LAST_STEPS: u32 = 4;

/// D = `output`(A·B), where a cluster has the slices of one patch and adds them up itself.
///
/// If it `IS_SWAPPED`, `C` describes the product Bᵀ·Aᵀ. The rows of D then lie along the atom's N, which
/// can be as short as 16, where its M is always 64.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Compact<C, Op, const IS_SWAPPED: bool> {
    pub(crate) mainloop: tma_mainloop::Params,
    pub(crate) outputs: Outputs<Op>,
    /// Its items are the slices, and the launch has blocks for each.
    pub(crate) schedule: Schedule,
    pub(crate) slices: u32,
    pub(crate) config: PhantomData<C>,
}

impl<C, Op, const IS_SWAPPED: bool> Algorithm for Compact<C, Op, IS_SWAPPED>
where
    C: TmaConfig,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
    SumOf<C>: Pod,
{
    /// The launch gives the cluster.
    const RESOURCES: Resources = {
        let shared_bytes = TmaMainloop::<C>::SHARED_BYTES;
        Resources::new(Arch::Sm90a, (Self::WARPS + 1) * warp::THREADS)
            .with_shared_bytes(shared_bytes)
            .with_resident_blocks(1 + block_plan::fits_twice(shared_bytes) as u32)
    };

    #[inline(always)]
    fn run(&self) {
        let mainloop = TmaMainloop::<C>::new(&self.mainloop, shared::base()).among_others();
        let mut worklist = self.schedule.worklist(Self::turn(C::TILE.mn()), Self::turn(C::CLUSTER));
        let Some(work) = worklist.next() else { return dependent::wait_for_previous() };
        if thread::thread_idx_x() == Self::WARPS * warp::THREADS {
            mainloop.init();
        }
        mainloop.wait_for_init();

        let (warp, mut has_left_sums) = (warp::index(), false);
        if warp < Self::WARPS {
            has_left_sums = self.multiply(mainloop, &work, warp);
        } else {
            self.load(mainloop, work.clone());
        }
        if self.slices > 1 {
            cluster::sync();
        }
        if has_left_sums {
            let (rank_step, rank) = (Self::PATCH_BLOCKS, cluster::block_rank());
            Self::sums().store(
                (warp, Self::WARPS),
                Slices { count: self.slices, rank_step, rank },
                work.corner,
                &self.outputs.op,
                &self.outputs.batch(work.batch, work.row_end),
            );
        }
        // Others may still be reading the sums.
        if self.slices > 1 {
            cluster::meet();
        }
    }
}

impl<C, Op, const IS_SWAPPED: bool> Compact<C, Op, IS_SWAPPED>
where
    C: TmaConfig,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
    SumOf<C>: Pod,
{
    /// Those of the consumers. They come first, and one more loads.
    const WARPS: u32 = TmaMainloop::<C>::CONSUMERS * warpgroup::THREADS / warp::THREADS;
    const PATCH_BLOCKS: u32 = C::CLUSTER.row * C::CLUSTER.column;

    #[inline(always)]
    fn load(&self, mainloop: TmaMainloop<C>, mut work: Work) {
        work.corner = Self::turn(work.corner);
        if warp::elect_one() {
            mainloop.prefetch(&work, Self::turn(self.outputs.extent));
        }
        dependent::wait_for_previous();
        if warp::elect_one() {
            let (mut loader, Range { start, end }) = (mainloop.loader(), work.steps);
            let last = end.saturating_sub(LAST_STEPS).max(start);
            work.steps = start..last;
            loader.load_tile(&work);
            dependent::let_next_start();
            work.steps = last..end;
            loader.load_tile(&work);
            // The patch's other blocks release stages in this one, which must not have exited.
            if Self::PATCH_BLOCKS > 1 {
                loader.finish();
            }
        }
        warp::sync();
    }

    /// Returns whether it has left its [sums](Self::sums) to be stored. If not, it has written D.
    #[inline(always)]
    fn multiply(&self, mainloop: TmaMainloop<C>, work: &Work, warp: u32) -> bool {
        dependent::wait_for_previous();
        let consumer = warp * warp::THREADS / warpgroup::THREADS;
        let steps = work.steps.end - work.steps.start;
        let accumulator = mainloop.multiplier(consumer).multiply_tile(steps, |_| {});
        // Both epilogues take the place of the stages.
        Self::sync_consumers();

        if !IS_SWAPPED && self.slices == 1 {
            let corner = work.corner + TmaMainloop::<C>::offset(consumer);
            let last = work.corner + C::TILE.mn() - MatrixCoord::new(1, 1);
            let batch = self.outputs.batch(work.batch, work.row_end);
            let epilogue = RoundedEpilogue::new(shared::base(), warp);
            if epilogue.try_store(&accumulator, [corner, last], &self.outputs.op, &batch) {
                return false;
            }
        }
        Self::sums().leave(&accumulator, consumer);
        if self.slices == 1 {
            Self::sync_consumers();
        }
        true
    }

    #[inline(always)]
    fn sums() -> ClusterEpilogue<C::Mma, IS_SWAPPED> {
        ClusterEpilogue::new(shared::base(), TmaMainloop::<C>::CONSUMERS)
    }

    #[inline(always)]
    fn sync_consumers() {
        thread::sync_some_threads(
            TmaMainloop::<C>::FIRST_FREE_BARRIER,
            Self::WARPS * warp::THREADS,
        );
    }

    /// Between a position in D and one in the mainloop's product.
    #[inline(always)]
    const fn turn(at: MatrixCoord) -> MatrixCoord {
        if IS_SWAPPED { at.transposed() } else { at }
    }
}

/// Stops compilation, naming the rule, if the kernel cannot be built from `C`.
#[track_caller]
pub const fn validate_compact<C: TmaConfig, const IS_SWAPPED: bool>()
where
    SumOf<C>: Pod,
{
    block_plan::validate_mainloop::<C>();
    assert!(C::TILE.n.is_multiple_of(16), "the atom's N must be a multiple of 16");
    assert!(
        !IS_SWAPPED || C::CLUSTER.row == 1 || C::CLUSTER.column == 1,
        "the cluster of a swapped kernel is one row or one column"
    );
    validate_shared_memory::<C, IS_SWAPPED>();
}

#[track_caller]
const fn validate_shared_memory<C: TmaConfig, const IS_SWAPPED: bool>()
where
    SumOf<C>: Pod,
{
    assert!(
        TmaMainloop::<C>::SHARED_BYTES <= Resources::MAX_SHARED_BYTES,
        "the stages need more than 227 KiB of shared memory: use fewer stages or a smaller tile"
    );
    assert!(
        ClusterEpilogue::<C::Mma, IS_SWAPPED>::shared_bytes(TmaMainloop::<C>::CONSUMERS)
            <= TmaMainloop::<C>::RING_BYTES,
        "the tile's sums must fit in the place of its stages: use more stages"
    );
}
