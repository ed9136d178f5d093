//! Hopper's kernel: persistent, with one warpgroup that loads and others that multiply and store.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Resources, cluster, thread, warp};
use falchion_epilogue::{Destination, OutputOp, Source, TmaStore};
use falchion_threadblock::scheduler::TileScheduler;
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};

use crate::algorithm::{Algorithm, SumOf};
use crate::block_plan::{BlockPlan, Role};

/// D = `output`(A·B), tile after tile.
///
/// The tensor cores barely pause between tiles: the loader is already some stages into the next one,
/// and the finished one leaves while that is multiplied.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WarpSpecialized<C, Op: OutputOp> {
    pub(crate) mainloop: tma_mainloop::Params,
    pub(crate) d: Destination<Op::Output>,
    pub(crate) c: Source<Op::Output>,
    pub(crate) scheduler: TileScheduler,
    pub(crate) output: Op,
    pub(crate) config: PhantomData<C>,
}

impl<C, Op> Algorithm for WarpSpecialized<C, Op>
where
    C: TmaConfig,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    const RESOURCES: Resources = BlockPlan::<C, Op>::RESOURCES;

    #[inline(always)]
    fn run(&self) {
        let plan = BlockPlan::<C, Op>::new();
        let mainloop = TmaMainloop::<C>::new(&self.mainloop, plan.mainloop_memory());
        let tiles = self.scheduler.tiles(C::TILE.mn(), C::CLUSTER);

        if thread::thread_idx_x() == 0 {
            mainloop.init();
            self.d.prefetch();
        }
        // No block may send to another before that one's pipeline is ready.
        cluster::sync();

        match plan.role() {
            Role::Producer { is_first_warp } => {
                plan.release_registers();
                if is_first_warp && warp::elect_one() {
                    let mut loader = mainloop.loader();
                    for corner in tiles {
                        loader.load_tile(corner);
                    }
                    loader.finish();
                }
            }
            Role::Consumer { warp, offset } => {
                plan.claim_registers();
                let mut multiplier = mainloop.multiplier(offset.row);
                let mut store = TmaStore::new(&self.d, plan.store_memory(), warp);
                for corner in tiles {
                    let accumulator = multiplier.multiply_tile(
                        #[inline(always)]
                        |step| store.trickle(step),
                    );
                    store.store(&accumulator, corner + offset, &self.output, &self.c);
                }
                store.finish();
            }
        }
    }
}
