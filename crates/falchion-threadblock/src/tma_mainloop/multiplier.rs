//! The warpgroups that empty the ring.

use core::fmt;

use falchion_arch::{thread, warpgroup};
use falchion_warp::{Accumulator, Product, PromotedProduct, SharedOperand, WarpgroupMma};

use super::turns::Turns;
use super::{TmaConfig, TmaMainloop};
use crate::config::{TileA, TileB};
use crate::pipeline::Consumer;

/// The steps by which the first of two [staggered](Multiplier::staggered) consumers ends earlier. The second
/// then still holds the stage before those, so the ring must have more than this many.
const LEAD: u32 = 3;

/// The role of a warpgroup that multiplies.
pub struct Multiplier<C: TmaConfig> {
    pub(super) a: SharedOperand<TileA<C>>,
    pub(super) b: SharedOperand<TileB<C>>,
    pub(super) ring: Consumer,
    pub(super) turns: Turns,
    pub(super) is_staggered: bool,
}

impl<C: TmaConfig> Multiplier<C> {
    /// The same role, where the second of a tile's two consumers lets the first run its last steps first.
    ///
    /// Each one's epilogue then starts while the other keeps the tensor cores busy. Both must call this,
    /// and neither may wait for the other during a tile. It changes nothing with another number of
    /// consumers, with fewer than four stages, or for a product that sums in pieces.
    #[inline(always)]
    #[must_use]
    pub fn staggered(self) -> Self {
        let is_pair = TmaMainloop::<C>::CONSUMERS_OF_TILE == 2;
        Self { is_staggered: is_pair && C::STAGES > LEAD && !C::Mma::HAS_SHORT_SUMS, ..self }
    }

    /// Moves past the `steps` of the loader's next work, in which it [has no part](TmaMainloop::has_part).
    #[inline(always)]
    pub fn leave_tile(&mut self, steps: u32) {
        self.ring.pass_over(steps);
    }

    /// Multiplies the `steps` of the loader's next work. The whole warpgroup calls this.
    ///
    /// `meanwhile` is called with the number of each step while the tensor cores work on it. It costs
    /// nothing if it returns within a step.
    #[inline(always)]
    pub fn multiply_tile(&mut self, steps: u32, meanwhile: impl FnMut(u32)) -> Accumulator<C::Mma> {
        if const { C::Mma::HAS_SHORT_SUMS } {
            self.multiply_in_pieces(steps, meanwhile)
        } else {
            self.multiply_in_place(steps, meanwhile)
        }
    }

    /// Lets the `steps` of the loader's next work pass, as a warpgroup does whose rows are all past the
    /// edge. The others then have the tensor cores to themselves.
    #[doc(hidden)]
    #[inline(always)]
    pub fn skip_tile(&mut self, steps: u32) {
        self.wait_for_turn();
        for step in 0..steps {
            self.give_way(step, steps);
            let stage = self.ring.wait();
            // A warp that fell a whole trip behind would wait for the wrong phase.
            let barrier = 1 + thread::opaque(thread::thread_idx_x()) / warpgroup::THREADS;
            thread::sync_some_threads(barrier, warpgroup::THREADS);
            self.ring.release(stage);
        }
        self.end_turn(steps);
    }

    #[inline(always)]
    fn wait_for_turn(&mut self) {
        if C::IS_PING_PONG {
            self.turns.wait();
        }
    }

    #[inline(always)]
    fn give_way(&mut self, step: u32, steps: u32) {
        let is_second = self.staggers(steps) & !self.turns.is_first();
        if step == if is_second { steps - LEAD } else { u32::MAX } {
            self.turns.wait();
        }
    }

    #[inline(always)]
    fn end_turn(&self, steps: u32) {
        if C::IS_PING_PONG || self.staggers(steps) & self.turns.is_first() {
            self.turns.hand_over();
        }
    }

    /// With tiles that the ring holds whole, the first could hand over twice before the second has looked.
    #[inline(always)]
    fn staggers(&self, steps: u32) -> bool {
        self.is_staggered & (steps > C::STAGES)
    }

    #[inline(always)]
    fn multiply_in_pieces(
        &mut self,
        steps: u32,
        mut meanwhile: impl FnMut(u32),
    ) -> Accumulator<C::Mma> {
        let mut product = PromotedProduct::zero();
        self.wait_for_turn();
        for step in 0..steps {
            let stage = self.ring.wait();
            let start = stage.index() * TmaMainloop::<C>::STAGE_BYTES;
            product.add(
                self.a.byte_offset(start),
                self.b.byte_offset(start),
                #[inline(always)]
                || self.ring.release(stage),
            );
            meanwhile(step);
        }
        self.end_turn(steps);
        product.finish()
    }

    #[inline(always)]
    fn multiply_in_place(
        &mut self,
        steps: u32,
        mut meanwhile: impl FnMut(u32),
    ) -> Accumulator<C::Mma> {
        let mut product = Product::zero();
        // A stage is read after its product is issued, so it is released one step late.
        let mut being_read = None;
        self.wait_for_turn();
        for step in 0..steps {
            self.give_way(step, steps);
            let stage = self.ring.wait();
            let start = stage.index() * TmaMainloop::<C>::STAGE_BYTES;
            product.add(self.a.byte_offset(start), self.b.byte_offset(start));
            product.wait_for_earlier();
            if let Some(earlier) = being_read.replace(stage) {
                self.ring.release(earlier);
            }
            meanwhile(step);
        }
        // The other side starts while the last step is still running.
        self.end_turn(steps);
        let accumulator = product.finish();
        if let Some(last) = being_read {
            self.ring.release(last);
        }
        accumulator
    }
}

impl<C: TmaConfig> fmt::Debug for Multiplier<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multiplier").field("ring", &self.ring).finish_non_exhaustive()
    }
}
