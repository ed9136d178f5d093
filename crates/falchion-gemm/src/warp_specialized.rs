//! Hopper's kernel: persistent, with one warpgroup that loads and others that multiply and store.

use falchion_arch::{cluster, thread, warp};
use falchion_epilogue::{Destination, OutputOp, TmaStore};
use falchion_threadblock::GemmConfig;
use falchion_threadblock::scheduler::TileScheduler;
use falchion_threadblock::tma_mainloop::{self, TmaMainloop};

use crate::block_plan::{BlockPlan, Role};

/// All that crosses the launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Params<Op: OutputOp> {
    pub(crate) mainloop: tma_mainloop::Params,
    pub(crate) d: Destination<Op::Output>,
    pub(crate) scheduler: TileScheduler,
    pub(crate) output: Op,
}

/// D = `output`(A·B), tile after tile.
///
/// The tensor cores barely pause between tiles: the loader is already some stages into the next one,
/// and the finished one leaves while that is multiplied.
#[inline(always)]
pub fn gemm<C: GemmConfig, Op: OutputOp>(params: &Params<Op>) {
    let plan = BlockPlan::<C, Op>::new();
    let mainloop = TmaMainloop::<C>::new(&params.mainloop, plan.mainloop_memory());
    let tiles = params.scheduler.tiles(C::TILE.mn(), C::CLUSTER);

    if thread::thread_idx_x() == 0 {
        mainloop.init();
        params.d.prefetch();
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
            let mut store = TmaStore::new(&params.d, plan.store_memory(), warp);
            for corner in tiles {
                let mut accumulator = multiplier.multiply_tile(
                    #[inline(always)]
                    |step| store.trickle(step),
                );
                // The output operation may need the registers that the last tile waits in.
                store.flush();
                params.output.apply(&mut accumulator, corner + offset);
                store.store(&accumulator, corner + offset);
            }
            store.finish();
        }
    }
}
