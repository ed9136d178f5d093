//! Hopper's kernel: persistent, with one warpgroup that loads and others that multiply and store.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Resources, cluster, thread, warp};
use falchion_epilogue::{Destination, OutputOp, TmaStore};
use falchion_threadblock::scheduler::Schedule;
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};

use crate::algorithm::{Algorithm, SumOf};
use crate::block_plan::{BlockPlan, Role};
use crate::matrices::Outputs;
use crate::split_k::{Combiner, Partials};

/// D = `output`(A·B), tile after tile.
///
/// The tensor cores barely pause between tiles: the loader is already some stages into the next one,
/// and the finished one leaves while that is multiplied.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WarpSpecialized<C, Op: OutputOp> {
    pub(crate) mainloop: tma_mainloop::Params,
    pub(crate) d: Destination<Op::Output>,
    pub(crate) outputs: Outputs<Op>,
    pub(crate) schedule: Schedule,
    pub(crate) partials: Partials<Op::Sum>,
    pub(crate) config: PhantomData<C>,
}

impl<C, Op> Algorithm for WarpSpecialized<C, Op>
where
    C: TmaConfig,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    const RESOURCES: Resources = BlockPlan::<C>::RESOURCES;

    #[inline(always)]
    fn run(&self) {
        let plan = BlockPlan::<C>::new();
        let threads = BlockPlan::<C>::PATCH_THREADS;
        if self.partials.combiner == Combiner::Now {
            let (patch, offset) =
                ((C::TILE.mn() * C::CLUSTER, threads), BlockPlan::<C>::offset_in_patch);
            return self.partials.combine::<C::Mma, _>(
                &self.schedule,
                &self.outputs,
                patch,
                offset,
            );
        }
        let mainloop = TmaMainloop::<C>::new(&self.mainloop, plan.mainloop_memory());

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
                    for work in self.schedule.worklist(C::TILE.mn(), C::CLUSTER) {
                        loader.load_tile(&work);
                    }
                    loader.finish();
                }
            }
            Role::Consumer { warp, consumer, offset } => {
                plan.claim_registers();
                let mut multiplier = mainloop.multiplier(consumer);
                let (Outputs { op, .. }, any) = (&self.outputs, self.outputs.batch(0, 0));
                let mut store = TmaStore::new(op, &self.d, any.d, plan.store_memory(), warp);
                for work in self.schedule.worklist(C::TILE.mn(), C::CLUSTER) {
                    let (corner, steps) = (work.corner + offset, work.steps.end - work.steps.start);
                    if !multiplier.takes_tile(steps) {
                        continue;
                    }
                    if corner.row >= work.row_end {
                        multiplier.skip_tile(steps);
                        continue;
                    }
                    store.prefetch(corner, &self.outputs.batch(work.batch, work.row_end));
                    let mut accumulator = multiplier.multiply_tile(
                        steps,
                        #[inline(always)]
                        |step| store.trickle(step),
                    );
                    // What follows needs the registers that the last tile waits in.
                    store.flush();
                    if let Some(piece) = work.piece
                        && !self.partials.hand_in(
                            &mut accumulator,
                            (&self.schedule, piece),
                            plan.thread_in_patch(),
                            threads,
                        )
                    {
                        continue;
                    }
                    // The compiler must not hold the matrices in registers across the mainloop.
                    let batch = self.outputs.batch(thread::opaque(work.batch), work.row_end);
                    match C::IS_PING_PONG {
                        true => store.store(&accumulator, corner, &batch),
                        false => store.store_or_hold(&accumulator, corner, &batch),
                    }
                }
                store.finish();
            }
        }
    }
}
