//! The synchronous kernel, in which all of a block's warps copy, multiply and store.

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice_mut};
use falchion_arch::{Resources, shared, thread, warp};
use falchion_core::MatrixCoord;
use falchion_epilogue::{OutputOp, StandardEpilogue};
use falchion_threadblock::mainloop::{
    self, ImplicitMainloop, ImplicitOperands, Mainloop, WarpConfig, WarpGrid,
};
use falchion_threadblock::scheduler::{AllTiles, Schedule, Work};
use falchion_warp::{Accumulator, TiledMma, WarpMma};

use crate::algorithm::{Algorithm, SumOf};
use crate::matrices::{Inputs, Outputs};
use crate::reductions;
use crate::split_k::{Partials, PatchThreads, may_cut};

/// D = `output`(A·B), with the mainloop `Loop` on the operands that `From` finds. A block usually has one tile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Synchronous<C, Loop, Op: OutputOp, From = Matrices> {
    pub(crate) inputs: Inputs,
    pub(crate) outputs: Outputs<Op>,
    pub(crate) schedule: Schedule,
    pub(crate) partials: Partials<Op::Sum>,
    pub(crate) from: From,
    pub(crate) config: PhantomData<(C, Loop)>,
}

/// What a synchronous kernel multiplies: [`Matrices`], or any [`ImplicitOperands`].
pub trait Multiplicands<Loop>: Copy + 'static {
    /// The calling warp's part of `work`, where the problem has these `inputs`.
    fn multiply<C: WarpConfig>(&self, inputs: &Inputs, work: &Work) -> Accumulator<C::Mma>;
}

/// The problem's own A and B.
#[derive(Clone, Copy, Debug)]
pub struct Matrices;

impl<Loop: Mainloop> Multiplicands<Loop> for Matrices {
    #[inline(always)]
    fn multiply<C: WarpConfig>(&self, inputs: &Inputs, work: &Work) -> Accumulator<C::Mma> {
        Loop::multiply::<C>(&inputs.operands::<C>(work), work.corner, shared::base())
    }
}

impl<Loop: ImplicitMainloop, From: ImplicitOperands + 'static> Multiplicands<Loop> for From {
    #[inline(always)]
    fn multiply<C: WarpConfig>(&self, _: &Inputs, work: &Work) -> Accumulator<C::Mma> {
        Loop::multiply_implicit::<C>(self, work, shared::base())
    }
}

impl<C, Loop, Op, From> Algorithm for Synchronous<C, Loop, Op, From>
where
    From: Multiplicands<Loop>,
    C: WarpConfig,
    Loop: Mainloop,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    const BLOCK: Resources = resources::<C, Loop>();

    #[inline(always)]
    fn main(&self) {
        if reductions::is_finishing::<Op>() {
            return reductions::finish::<_, false>(&self.outputs.op, &AllTiles, C::TILE.mn());
        }
        let (me, threads) = (thread::thread_idx_x(), WarpGrid::<C>::THREADS);
        if self.partials.is_combining() {
            let offset = |thread| {
                let warp = WarpGrid::<C>::place_of(thread / warp::THREADS);
                warp.offset() + C::Mma::thread_offset(thread % warp::THREADS)
            };
            let threads = PatchThreads {
                extent: C::TILE.mn(),
                count: threads,
                has_all_registers: false,
                offset,
            };
            return self.partials.combine::<C::Mma, _>(
                &self.schedule,
                &AllTiles,
                &self.outputs,
                threads,
            );
        }

        self.schedule.worklist(C::TILE.mn(), MatrixCoord::new(1, 1)).for_each_twice(
            #[inline(always)]
            |work| self.from.multiply::<C>(&self.inputs, &work),
            #[inline(always)]
            |work, mut accumulator| {
                let is_whole = match work.piece.filter(|_| may_cut()) {
                    Some(piece) => self.partials.hand_in(
                        &mut accumulator,
                        (&self.schedule, piece),
                        me,
                        threads,
                    ),
                    None => true,
                };
                if is_whole {
                    keep_unpaired(&mut accumulator);
                    let warp = WarpGrid::<C>::place();
                    let batch =
                        self.outputs.group(work.batch, work.row_end, self.inputs.shape(&work));
                    StandardEpilogue::new(
                        shared::base(),
                        warp.part(),
                        warp.partition(),
                        C::PARTITIONS,
                    )
                    .store(
                        &accumulator,
                        work.corner + warp.offset(),
                        &self.outputs.op,
                        &batch,
                    );
                }
                // The next mainloop takes the epilogue's memory back.
                thread::sync_threads();
            },
        );
    }
}

/// Hides from rustc that the epilogue reads the accumulators in pairs. It would pair them right after the
/// mainloop, where ptxas for sm_120 then keeps both forms, and spills.
#[inline(always)]
fn keep_unpaired<M: TiledMma>(accumulator: &mut Accumulator<M>) {
    if size_of::<M::Sum>() == 4 {
        for word in cast_slice_mut(accumulator.sums_mut()) {
            *word = thread::opaque(*word);
        }
    }
}

/// What a block takes. In a constant it stops compilation, naming the rule, if `C` breaks one.
// With `track_caller` the error lies at the declaration, and quotes nothing from here.
#[track_caller]
pub const fn resources<C: WarpConfig, Loop: Mainloop>() -> Resources {
    validate_warps::<C>();
    mainloop::validate::<C, Loop>();
    resources_of_valid_tile::<C, Loop>()
}

/// Stops compilation, naming the rule, unless whole warps and instructions cover the tile.
#[track_caller]
pub(crate) const fn validate_warps<C: WarpConfig>() {
    let (tile, warp) = (C::TILE, C::Mma::EXTENT);
    assert!(
        tile.m.is_multiple_of(warp.row) && tile.n.is_multiple_of(warp.column),
        "whole warps must cover the tile: make its M and N multiples of the rows and columns that \
         `mma` gives one warp"
    );
    assert!(
        tile.k > 0 && tile.k.is_multiple_of(C::PARTITIONS * C::Mma::DEPTH),
        "whole instructions must cover the tile's K: make it a multiple of the K of `mma`, times \
         `partitions`"
    );
}

/// A function's constants are evaluated on entry, and these make sense only for a valid tile.
#[track_caller]
const fn resources_of_valid_tile<C: WarpConfig, Loop: Mainloop>() -> Resources {
    let is_mainloop_newer = Loop::ARCH.capability() > C::Mma::ARCH.capability();
    let arch = if is_mainloop_newer { Loop::ARCH } else { C::Mma::ARCH };
    let threads = WarpGrid::<C>::THREADS;
    // The epilogue takes over the stages' memory.
    let stages = mainloop::shared_bytes_for::<C, Loop>();
    assert!(
        stages <= Resources::MAX_SHARED_BYTES,
        "the stages need more than 227 KiB of shared memory: use fewer stages or a smaller tile"
    );
    let bands = threads / warp::THREADS * StandardEpilogue::<C::Mma>::WARP_BYTES;
    Resources::new(arch, threads).with_shared_bytes(if stages > bands { stages } else { bands })
}
