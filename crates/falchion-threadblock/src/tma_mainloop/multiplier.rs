//! The consumers, which empty the ring.

use core::fmt;

use falchion_arch::{thread, warpgroup};
use falchion_warp::Accumulator;

use super::turns::Turns;
use super::{TmaMainloop, ViewA, ViewB};
use crate::Collective;
use crate::load::{StageLoad, StageView};
use crate::mma::{KTile, StageMma, TileStart};
use crate::pipeline::Consumer;
use crate::scheduler::{Within, Work};

/// The k-tiles by which the first of two [staggered](Multiplier::staggered) consumers ends earlier. The second
/// then still holds the stage before those, so the ring must have more than this many.
const LEAD: u32 = 3;

/// The role of a warpgroup that multiplies. All its threads make each call.
pub struct Multiplier<'a, C: Collective> {
    step: &'a C::Step,
    /// The operands in the first stage.
    a: ViewA<C>,
    b: ViewB<C>,
    ring: Consumer,
    turns: Turns,
    consumer: u32,
    /// The tiles that the block has taken from its worklist.
    tiles: u32,
    is_staggered: bool,
}

impl<'a, C: Collective> Multiplier<'a, C> {
    #[inline(always)]
    pub(super) fn new(mainloop: TmaMainloop<C>, step: &'a C::Step, consumer: u32) -> Self {
        Self {
            step,
            a: StageView::new(mainloop.stages, TmaMainloop::<C>::offset(consumer).row),
            b: StageView::new(mainloop.stages.offset(C::LoadA::STAGE_BYTES), 0),
            ring: mainloop.pipeline.consumer(),
            turns: Turns::new(mainloop.turns, consumer % 2),
            consumer,
            tiles: 0,
            is_staggered: false,
        }
    }

    /// Staggers a tile's two consumers: the second waits for the first to run its last k-tiles.
    ///
    /// Each one's epilogue then starts while the other keeps the tensor cores busy. Both must call this,
    /// and neither may wait for the other during a tile. It changes nothing with another number of
    /// consumers or with fewer than four stages. Nor does it for an MMA step with extra registers, whose
    /// consumers already fill each other's pauses.
    #[inline(always)]
    #[must_use]
    pub fn staggered(self) -> Self {
        let is_pair = TmaMainloop::<C>::CONSUMERS_OF_TILE == 2;
        let is_in_place = TmaMainloop::<C>::STEP_REGISTERS == 0;
        Self { is_staggered: is_pair && C::STAGES > LEAD && is_in_place, ..self }
    }

    /// This consumer's next work in the block's `worklist`. In ping-pong it passes over the other's.
    #[inline(always)]
    pub fn next_work(&mut self, worklist: &mut Within<'_, C::Tiles>) -> Option<Work> {
        if !TmaMainloop::<C>::has_part(self.consumer, self.tiles) {
            self.ring.pass_over(worklist.pass_over()?);
            self.tiles += 1;
        }
        self.tiles += 1;
        worklist.next()
    }

    /// Multiplies the k-tiles of `work`, which is the producer's next.
    ///
    /// `meanwhile` is called with the number of each k-tile, from 0, while the tensor cores work on it. It
    /// costs nothing if it returns before they finish.
    #[inline(always)]
    pub fn multiply_tile(
        &mut self,
        work: &Work,
        mut meanwhile: impl FnMut(u32),
    ) -> Accumulator<C::Mma> {
        let (batch, corner) = (work.batch, work.corner + TmaMainloop::<C>::offset(self.consumer));
        let (depth, mut state) = (work.depth(), self.step.start());
        if depth > 0 {
            let k = work.k_tiles.start * C::TILE.k;
            self.step.seek(&mut state, TileStart { batch, corner, k, depth });
        }
        self.wait_for_turn();
        for index in 0..depth {
            self.give_way(index, depth);
            let stage = self.ring.wait();
            let start = stage.index() * TmaMainloop::<C>::STAGE_BYTES;
            let (a, b) = (self.a.byte_offset(start), self.b.byte_offset(start));
            let k = (work.k_tiles.start + index) * C::TILE.k;
            self.step.step(&mut state, KTile { a, b, stage, batch, corner, k }, &self.ring);
            meanwhile(index);
        }
        // The other consumer starts while the last k-tile is still being multiplied.
        self.end_turn(depth);
        self.step.finish(state, &self.ring)
    }

    /// Lets the k-tiles of `work` pass, as a consumer does whose rows are all past the edge. The others then
    /// have the tensor cores to themselves.
    #[inline(always)]
    pub fn skip_tile(&mut self, work: &Work) {
        let depth = work.depth();
        self.wait_for_turn();
        for index in 0..depth {
            self.give_way(index, depth);
            let stage = self.ring.wait();
            // A warp that fell a whole trip behind would wait for the wrong phase.
            let barrier = 1 + thread::opaque(thread::thread_idx_x()) / warpgroup::THREADS;
            thread::sync_some_threads(barrier, warpgroup::THREADS);
            self.ring.release(stage);
        }
        self.end_turn(depth);
    }

    #[inline(always)]
    fn wait_for_turn(&mut self) {
        if C::IS_PING_PONG {
            self.turns.wait();
        }
    }

    #[inline(always)]
    fn give_way(&mut self, index: u32, depth: u32) {
        let is_second = self.staggers(depth) & !self.turns.is_first();
        if self.is_staggered && index == if is_second { depth - LEAD } else { u32::MAX } {
            self.turns.wait();
        }
    }

    #[inline(always)]
    fn end_turn(&self, depth: u32) {
        if C::IS_PING_PONG || self.staggers(depth) & self.turns.is_first() {
            self.turns.hand_over();
        }
    }

    /// Whether a tile of this `depth` is staggered. If the ring held the whole tile, the first consumer
    /// could hand over twice before the second has looked.
    #[inline(always)]
    fn staggers(&self, depth: u32) -> bool {
        self.is_staggered & (depth > C::STAGES)
    }
}

impl<C: Collective> fmt::Debug for Multiplier<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multiplier").field("ring", &self.ring).finish_non_exhaustive()
    }
}
