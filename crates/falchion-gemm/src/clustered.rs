//! Hopper's kernel for `mma.sync` and FMA: a synchronous mainloop, and a block for each slice of K of each tile.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, cluster, dependent, shared, thread, warp};
use falchion_core::{Element, ElementType, MatrixCoord};
use falchion_epilogue::{ClusterEpilogue, OutputOp, Slices};
use falchion_threadblock::mainloop::{self, Mainloop, WarpConfig, WarpGrid};
use falchion_threadblock::scheduler::{AllTiles, Schedule};
use falchion_warp::{Accumulator, TiledMma, WarpMma};

use crate::algorithm::{Algorithm, SumOf};
use crate::matrices::{Inputs, Outputs};
use crate::reductions;
use crate::rules::resident_blocks;
use crate::synchronous::validate_warps;

/// The registers that a thread needs for its addresses.
const ADDRESS_REGISTERS: u32 = 40;
/// The registers that it needs more if few threads copy single elements. Those of 16 bits need twice as many.
const UNALIGNED_REGISTERS: u32 = 40;
/// A tighter bound than this on a thread's registers would spill the epilogue.
const LEAST_REGISTERS: u32 = 128;

/// D = `Op`(A·B), where a cluster has all slices of K of one tile, and adds them up itself.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Clustered<C, Loop, Op> {
    pub(crate) inputs: Inputs,
    pub(crate) outputs: Outputs<Op>,
    /// The schedule's items are the slices, and the launch has a block for each.
    pub(crate) schedule: Schedule,
    pub(crate) slices: u32,
    pub(crate) config: PhantomData<(C, Loop)>,
}

impl<C, Loop, Op> Algorithm for Clustered<C, Loop, Op>
where
    C: WarpConfig,
    Loop: Mainloop,
    Op: OutputOp<Sum = SumOf<C>, Output: Pod>,
{
    /// The cluster depends on the number of slices, so the launch gives it.
    const BLOCK: Resources = resources::<C, Loop>();

    #[inline(always)]
    fn main(&self) {
        let Self { inputs, outputs, schedule, slices, .. } = self;
        if reductions::is_finishing::<Op>() {
            return reductions::finish::<_, true>(&outputs.op, &AllTiles, C::TILE.mn());
        }
        // The previous kernel may still be writing an array of pointers, or the table of groups.
        if inputs.starts[0].is_indirect | inputs.starts[1].is_indirect | schedule.walks_groups() {
            dependent::wait_for_previous();
        }
        let Some(work) = schedule.only_work(C::TILE.mn(), MatrixCoord::new(1, 1)) else { return };
        let operands = inputs.operands::<C>(&work);
        operands.prefetch::<C>(work.corner);
        dependent::wait_for_previous();
        dependent::let_next_start();

        let accumulator = Loop::multiply::<C>(&operands, work.corner, shared::base());

        let (warp, threads) = (WarpGrid::<C>::place(), WarpGrid::<C>::THREADS);
        let epilogue = ClusterEpilogue::new(shared::base(), C::TILE.mn(), false);
        epilogue.leave(&accumulator, warp.offset(), warp.partition());
        if const { C::PARTITIONS > 1 } {
            thread::sync_threads();
            epilogue.add_partitions(C::PARTITIONS, threads);
        }
        let slices = match schedule.is_sliced() {
            true => Slices { count: *slices, rank_step: 1, rank: cluster::block_rank() },
            false => Slices::WHOLE,
        };
        if schedule.is_sliced() {
            cluster::sync_shared()
        } else {
            thread::sync_threads()
        }
        let warps = (warp::index(), threads / warp::THREADS);
        let batch = outputs.group(work.batch, work.row_end, inputs.shape(&work));
        // Where A and B are not aligned, D seldom is.
        if const { C::IS_UNALIGNED } {
            epilogue.store::<Op, true>(warps, slices, work.corner, &outputs.op, &batch);
        } else {
            epilogue.store::<Op, false>(warps, slices, work.corner, &outputs.op, &batch);
        }
        // The other blocks read this one's shared memory, which is gone once it exits.
        if schedule.is_sliced() {
            cluster::meet();
        }
    }
}

/// What a block takes. In a constant it stops compilation, naming the rule, if `C` breaks one.
// With `track_caller` the error lies at the declaration, and quotes nothing from here.
#[track_caller]
pub const fn resources<C: WarpConfig, Loop: Mainloop>() -> Resources {
    validate_warps::<C>();
    mainloop::validate::<C, Loop>();
    assert!(
        !C::IS_UNALIGNED || C::TILE.n.is_multiple_of(32),
        "an unaligned clustered kernel needs an N that is a multiple of 32"
    );
    assert!(
        C::TILE.m.is_multiple_of(16) && size_of::<SumOf<C>>() >= 4,
        "the clustered kernel needs an M that is a multiple of 16, and accumulators of 32 bits or more"
    );
    assert!(
        !matches!(<C::Mma as TiledMma>::ElementA::TYPE, ElementType::Tf32)
            || matches!(C::Mma::ARCH, Arch::Sm90a),
        "Hopper's kernels all round to `tf32` alike: use the atom `HopperTf32`"
    );
    resources_of_valid_tile::<C>()
}

/// A function's constants are evaluated on entry, and these make sense only for a valid tile.
#[track_caller]
const fn resources_of_valid_tile<C: WarpConfig>() -> Resources {
    let threads = WarpGrid::<C>::THREADS;
    assert!(
        C::PARTITIONS == 1
            || (C::TILE.m * C::TILE.n)
                .is_multiple_of(if size_of::<SumOf<C>>() == 4 { 4 } else { 2 } * threads),
        "the threads cannot share out the adding of the partitions: use fewer, or a larger tile"
    );
    // The epilogue takes over the stages' memory.
    let stages = mainloop::shared_bytes::<C>();
    let sums = C::PARTITIONS * ClusterEpilogue::<C::Mma>::shared_bytes(C::TILE.mn(), false);
    let bytes = if stages > sums { stages } else { sums };
    assert!(
        bytes <= Resources::MAX_SHARED_BYTES,
        "the stages or the accumulators need more than 227 KiB of shared memory: use fewer stages or \
         partitions, or a smaller tile"
    );
    // One set of fragments is multiplied while the next is loaded.
    let registers = size_of::<Accumulator<C::Mma>>() as u32 / 4
        + 2 * C::Mma::FRAGMENT_REGISTERS
        + ADDRESS_REGISTERS;
    let unaligned = match (C::IS_UNALIGNED && threads <= 128, <C::Mma as TiledMma>::ElementA::BITS)
    {
        (false, _) => 0,
        (true, 16) => 2 * UNALIGNED_REGISTERS,
        (true, _) => UNALIGNED_REGISTERS,
    };
    let registers =
        if registers > LEAST_REGISTERS { registers } else { LEAST_REGISTERS } + unaligned;
    let resident = resident_blocks(bytes, threads * registers);
    Resources::new(Arch::Sm90a, threads).with_shared_bytes(bytes).with_resident_blocks(resident)
}
