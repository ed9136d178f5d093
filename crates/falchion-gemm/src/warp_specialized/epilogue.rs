//! The way from a persistent kernel's accumulators to D.

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{dependent, thread, warp, warpgroup};
use falchion_core::MatrixCoord;
use falchion_epilogue::{Batch, Destination, OutputOp, TmaStore, TurningEpilogue};
use falchion_threadblock::Collective;
use falchion_threadblock::scheduler::{Schedule, Within, Work};
use falchion_threadblock::tma_mainloop::TmaMainloop;
use falchion_warp::{Accumulator, TiledMma};

use super::Block;
use crate::algorithm::{SumOf, turn};
use crate::matrices::Outputs;
use crate::split_k::{Partials, PatchThreads, may_cut};

/// All that the epilogue needs from the host.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Results<Op: OutputOp> {
    pub d: Destination<Op::Output>,
    pub outputs: Outputs<Op>,
    pub partials: Partials<Op::Sum>,
}

impl<Op: OutputOp<Output: Pod>> Results<Op> {
    /// The body of the second launch of parallel split-K, which adds up the pieces of each patch.
    #[inline(always)]
    pub fn combine<C>(&self, schedule: &Schedule, tiles: &C::Tiles)
    where
        C: Collective,
        Op: OutputOp<Sum = SumOf<C>>,
    {
        dependent::wait_for_previous();
        dependent::let_next_start();
        let threads = PatchThreads {
            extent: C::TILE.mn() * C::CLUSTER,
            count: Block::<C>::PATCH_THREADS,
            has_all_registers: Block::<C>::HAS_ALL_REGISTERS,
            offset: Block::<C>::offset_in_patch,
        };
        self.partials.combine::<C::Mma, _>(schedule, tiles, &self.outputs, threads);
    }
}

type Store<'a, C, Op> =
    TmaStore<'a, <C as falchion_threadblock::GemmConfig>::Mma, Op, TmaMainloop<C>>;

/// One consumer's epilogue, which lives from tile to tile so that its traffic can overlap the mainloops.
pub(super) struct Epilogue<'a, C: Collective, Op: OutputOp> {
    results: &'a Results<Op>,
    schedule: &'a Schedule,
    store: Store<'a, C, Op>,
    /// What stores the tiles of a swapped kernel instead, at once.
    turning: TurningEpilogue<C::Mma>,
    consumer: u32,
    has_helper: bool,
}

/// A consumer's part of the tile that is being multiplied.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    corner: MatrixCoord,
    /// Whether its C comes into registers during the mainloop.
    is_fetched: bool,
}

impl<'a, C: Collective, Op: OutputOp<Sum = SumOf<C>, Output: Pod>> Epilogue<'a, C, Op> {
    /// Whether a tile's C can come into registers during its mainloop.
    const OVERLAPS: bool = !C::IS_PING_PONG && !C::IS_SWAPPED;

    #[inline(always)]
    pub fn new(
        results: &'a Results<Op>,
        schedule: &'a Schedule,
        buffers: SharedPtr<u8>,
        consumer: u32,
    ) -> Self {
        let Results { d, outputs, .. } = results;
        let warp = Block::<C>::consumer_warp();
        let store = TmaStore::new(&outputs.op, d, outputs.batch(0, 0).d, buffers, warp);
        let turning = TurningEpilogue::new(buffers, warp);
        Self { results, schedule, store, turning, consumer, has_helper: Self::has_helper(results) }
    }

    /// The consumer's part of `work`, or `None` if all its rows are past the edge.
    #[inline(always)]
    pub fn begin(&self, work: &Work) -> Option<Tile> {
        if self.has_helper {
            Self::meet_helper(self.consumer);
        }
        let corner =
            work.corner + turn::<C>(TmaMainloop::<C>::offset(thread::opaque(self.consumer)));
        if corner.row >= work.row_end
            || C::IS_SWAPPED && corner.column >= self.results.outputs.extent.column
        {
            return None;
        }
        let is_fetched = const { Self::OVERLAPS }
            && work.piece.is_none()
                & self.store.can_fetch(work.depth(), corner, &Self::batch(self.results, work).c);
        Some(Tile { corner, is_fetched })
    }

    /// While k-tile number `index` is multiplied, sends some of the last tile, and fetches some of this one's C.
    #[inline(always)]
    pub fn overlap(&mut self, work: &Work, tile: Tile, index: u32) {
        if const { !C::IS_SWAPPED } {
            self.store.trickle(index, work.depth());
        }
        if const { !C::IS_SWAPPED } && self.is_fetched(tile) {
            let results = self.results;
            let tile_of_c = || (tile.corner, Self::batch(results, work).c);
            // SAFETY: `can_fetch` said so.
            unsafe { self.store.fetch(index, work.depth(), tile_of_c) };
        }
    }

    /// Makes D of a tile's accumulators, or hands them in if they are one piece of a split K.
    #[inline(always)]
    pub fn store(&mut self, work: &Work, tile: Tile, mut accumulator: Accumulator<C::Mma>) {
        let (results, corner) = (self.results, tile.corner);
        if const { !C::IS_SWAPPED } && self.is_fetched(tile) {
            return self.store.hold_blended(&accumulator, corner, &Self::batch(results, work));
        }
        // What follows needs the registers that the last tile waits in.
        if const { !C::IS_SWAPPED } {
            self.store.flush();
        }
        if let Some(piece) = work.piece.filter(|_| Block::<C>::SPLITS_K && may_cut()) {
            let (me, threads) = (Block::<C>::thread_in_patch(), Block::<C>::PATCH_THREADS);
            if !results.partials.hand_in(&mut accumulator, (self.schedule, piece), me, threads) {
                return;
            }
        }
        let batch = Self::batch(results, work);
        if const { C::IS_SWAPPED } {
            self.turning.store(&accumulator, corner, &results.outputs.op, &batch);
        } else if const { C::IS_PING_PONG } {
            self.store.store_unrolled(&accumulator, corner, &batch);
        } else {
            self.store.store_or_hold(&accumulator, corner, &batch);
        }
    }

    /// Sends what is left of the last tile. The block must not exit before.
    #[inline(always)]
    pub fn finish(self) {
        if const { !C::IS_SWAPPED } {
            self.store.finish();
        }
    }

    /// The helper warp's role: as `consumer` begins each tile, it brings that tile's inputs into the caches.
    #[inline(always)]
    pub fn prefetch_inputs(results: &Results<Op>, worklist: Within<'_, C::Tiles>, consumer: u32) {
        if !Self::has_helper(results) {
            return;
        }
        for (number, work) in (0..).zip(worklist) {
            if TmaMainloop::<C>::has_part(consumer, number) {
                Self::meet_helper(consumer);
                let corner = work.corner + turn::<C>(TmaMainloop::<C>::offset(consumer));
                results.outputs.op.inputs(
                    &results.outputs.batch(work.batch, work.row_end),
                    #[inline(always)]
                    |input| input.prefetch(corner, turn::<C>(C::Mma::EXTENT)),
                );
                // As for the consumers, this keeps the worklist in uniform registers.
                warp::sync();
            }
        }
    }

    /// Asking the operation again lets ptxas drop the code for C from a form that has none.
    #[inline(always)]
    fn is_fetched(&self, tile: Tile) -> bool {
        Store::<C, Op>::fetches(&self.results.outputs.op) & tile.is_fetched
    }

    /// Whether a helper warp prefetches the operation's inputs. C is left to the consumers where they can pace
    /// their fetch, since all blocks' helpers would ask for it at once, and hold up A and B.
    #[inline(always)]
    fn has_helper(results: &Results<Op>) -> bool {
        let (op, mut has_inputs) = (&results.outputs.op, false);
        op.inputs(&results.outputs.batch(0, 0), |_| has_inputs = true);
        let has_idle_warps = TmaMainloop::<C>::PRODUCER_THREADS < warpgroup::THREADS;
        has_idle_warps && has_inputs && (!Self::OVERLAPS || !Store::<C, Op>::fetches(op))
    }

    #[inline(always)]
    fn meet_helper(consumer: u32) {
        let barrier = TmaMainloop::<C>::FIRST_FREE_BARRIER + thread::opaque(consumer);
        thread::sync_some_threads(barrier, warpgroup::THREADS + warp::THREADS);
    }

    /// C and D of `work`, worked out anew so that the compiler does not hold them across the mainloop.
    #[inline(always)]
    fn batch(results: &Results<Op>, work: &Work) -> Batch<Op::Output> {
        results.outputs.batch(thread::opaque(work.batch), work.row_end)
    }
}
