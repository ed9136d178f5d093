//! Hopper's persistent kernel, with one warpgroup that loads and others that multiply and store.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Resources, dependent, thread, warp};
use falchion_epilogue::{Destination, OutputOp, TmaStore};
use falchion_threadblock::scheduler::{Schedule, Worklist};
use falchion_threadblock::tma_mainloop::{self, Loader, TmaConfig, TmaMainloop};
use falchion_warp::TiledMma;

use crate::algorithm::{Algorithm, SumOf};
use crate::block_plan::{BlockPlan, Chore};
use crate::matrices::Outputs;
use crate::split_k::{Combiner, Partials};

/// D = `output`(A·B), tile after tile.
///
/// The tensor cores barely pause between tiles: the loader is already some stages into the next one,
/// the consumers end a few steps apart, and the finished tile leaves while the next is multiplied. In
/// ping-pong its whole epilogue runs then.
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
            dependent::wait_for_previous();
            dependent::let_next_start();
            let (patch, offset) =
                ((C::TILE.mn() * C::CLUSTER, threads), BlockPlan::<C>::offset_in_patch);
            return self.partials.combine::<C::Mma, _>(
                &self.schedule,
                &self.outputs,
                patch,
                BlockPlan::<C>::HAS_ALL_REGISTERS,
                offset,
            );
        }
        let mainloop = TmaMainloop::<C>::new(&self.mainloop, plan.mainloop_memory());

        if thread::thread_idx_x() == 0 {
            mainloop.init();
            self.d.prefetch();
        }
        // Groups are found in memory, which the previous kernel may still be writing.
        if thread::thread_idx_x() == warp::THREADS
            && !self.schedule.has_groups()
            && let Some(work) = self.worklist().peek()
        {
            mainloop.prefetch(&work, self.outputs.extent);
        }
        mainloop.wait_for_init();
        dependent::wait_for_previous();

        // Whatever is computed before the registers change hands may be spilled.
        if plan.is_consumer() {
            plan.claim_registers();
            return self.consume(&plan, mainloop);
        }
        plan.release_registers();
        match plan.chore() {
            Chore::Load if warp::elect_one() => self.load(mainloop.loader()),
            Chore::Prefetch { consumer } => self.prefetch(&plan, consumer),
            _ => {}
        }
    }
}

impl<C, Op> WarpSpecialized<C, Op>
where
    C: TmaConfig,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    #[inline(always)]
    fn load(&self, mut loader: Loader<C>) {
        for work in self.worklist() {
            loader.load_tile(&work);
        }
        dependent::let_next_start();
        loader.finish();
    }

    #[inline(always)]
    fn consume(&self, plan: &BlockPlan<C>, mainloop: TmaMainloop<C>) {
        let (warp, consumer) = plan.consumer();
        let mut multiplier = mainloop.multiplier(consumer).staggered();
        let (op, any) = (&self.outputs.op, self.outputs.batch(0, 0));
        let mut store = TmaStore::new(op, &self.d, any.d, plan.store_memory(), warp);
        let is_prefetched = self.is_prefetched();
        let mut worklist = self.worklist();
        for number in 0.. {
            if !TmaMainloop::<C>::has_part(consumer, number) {
                let Some(steps) = worklist.pass_over() else { break };
                multiplier.leave_tile(steps);
                continue;
            }
            let Some(work) = worklist.next() else { break };
            let corner = work.corner + TmaMainloop::<C>::offset(consumer);
            let steps = work.steps.end - work.steps.start;
            if is_prefetched {
                plan.meet(consumer);
            }
            if corner.row >= work.row_end {
                multiplier.skip_tile(steps);
                continue;
            }
            // The compiler must not hold the matrices in registers across the mainloop.
            let batch = || self.outputs.batch(thread::opaque(work.batch), work.row_end);
            let is_fetched = !C::IS_PING_PONG
                && work.piece.is_none() & store.can_fetch(steps, corner, &batch().c);
            let mut accumulator = multiplier.multiply_tile(
                steps,
                #[inline(always)]
                |step| {
                    store.trickle(step, steps);
                    if is_fetched {
                        // SAFETY: `can_fetch` said so.
                        unsafe { store.fetch(step, steps, || (corner, batch().c)) };
                    }
                },
            );
            if is_fetched {
                store.hold_blended(&accumulator, corner, &batch());
                continue;
            }
            // What follows needs the registers that the last tile waits in.
            store.flush();
            if let Some(piece) = work.piece {
                let (me, threads) = (plan.thread_in_patch(), BlockPlan::<C>::PATCH_THREADS);
                if !self.partials.hand_in(&mut accumulator, (&self.schedule, piece), me, threads) {
                    continue;
                }
            }
            match C::IS_PING_PONG {
                true => store.store_unrolled(&accumulator, corner, &batch()),
                false => store.store_or_hold(&accumulator, corner, &batch()),
            }
        }
        store.finish();
    }

    #[inline(always)]
    fn prefetch(&self, plan: &BlockPlan<C>, consumer: u32) {
        if !self.is_prefetched() {
            return;
        }
        for (number, work) in (0..).zip(self.worklist()) {
            if TmaMainloop::<C>::has_part(consumer, number) {
                plan.meet(consumer);
                let corner = work.corner + TmaMainloop::<C>::offset(consumer);
                let batch = self.outputs.batch(work.batch, work.row_end);
                self.outputs.op.inputs(
                    &batch,
                    #[inline(always)]
                    |input| input.prefetch(corner, C::Mma::EXTENT),
                );
            }
        }
    }

    /// All blocks would ask for their C at once, and hold up A and B. A consumer's fetch is paced.
    #[inline(always)]
    fn is_prefetched(&self) -> bool {
        let (op, mut has_inputs) = (&self.outputs.op, false);
        op.inputs(&self.outputs.batch(0, 0), |_| has_inputs = true);
        has_inputs && (C::IS_PING_PONG || !TmaStore::<C::Mma, Op>::fetches(op))
    }

    #[inline(always)]
    fn worklist(&self) -> Worklist<'_> {
        self.schedule.worklist(C::TILE.mn(), C::CLUSTER)
    }
}
