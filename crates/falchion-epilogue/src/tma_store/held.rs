//! Hiding a tile's traffic behind mainloops, in the registers that the accumulator leaves.
//!
//! All blocks finish a tile at about the same time, and memory cannot take their results at once. So
//! the results wait in registers, and leave during the next mainloop. That tile's C then takes their place.

use bytemuck::Pod;
use falchion_arch::thread;
use falchion_core::{Element, MatrixCoord};
use falchion_warp::{Accumulator, RegisterUse, WarpgroupMma};

use super::TmaStore;
use crate::mask::Mask;
use crate::staging::{self, Subtile};
use crate::{Batch, OutputOp, Source};

/// The most subtiles that wait in registers, at 16 each.
pub(super) const MAX_HELD: usize = 4;

/// Subtiles move at least this many k-tiles apart, so that a buffer is free for each.
const LEAST_GAP: u32 = 2;

/// The number of the move that is due at this `k_tile`. Bursts hold up A and B, so the moves out and in
/// are spread over all the `k_tiles`.
#[inline(always)]
fn due(k_tile: u32, k_tiles: u32) -> Option<u32> {
    let shift = (k_tiles / (2 * MAX_HELD as u32)).max(LEAST_GAP).ilog2();
    (k_tile & ((1 << shift) - 1) == 0).then_some(k_tile >> shift)
}

impl<M, Op, T, Mainloop> TmaStore<'_, M, Op, Mainloop>
where
    Mainloop: RegisterUse,
    M: WarpgroupMma,
    Op: OutputOp<Sum = M::Sum, Output = T>,
    T: Element + Pod,
{
    /// The subtiles that wait in registers. Half as many registers as the accumulator has hold all of a
    /// 16-bit tile, unless the mainloop needs some of them.
    const HELD: u32 = {
        let spare = (Accumulator::<M>::LEN / 2).saturating_sub(Mainloop::EXTRA_REGISTERS);
        let subtiles = spare / staging::WORDS;
        let subtiles = if subtiles < MAX_HELD as u32 { subtiles } else { MAX_HELD as u32 };
        let subtiles = if Self::HAS_SUBTILES { subtiles } else { 0 };
        if subtiles < Self::SUBTILES { subtiles } else { Self::SUBTILES }
    };

    /// Whether C can be fetched ahead, which needs each block to be a subtile, and all subtiles to be held.
    const CAN_FETCH: bool = size_of::<T>() == 2 && Self::HELD == Self::SUBTILES && !Op::IS_PAIRED;

    /// As [`store`](Self::store), but if the operation has a [light](OutputOp::light) form, the results
    /// wait for the next mainloop to let them [`trickle`](Self::trickle) out.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store_or_hold(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let Some(light) = Self::light_form(self.output, corner, batch).filter(|_| Self::HELD > 0)
        else {
            return self.store(accumulator, corner, batch);
        };
        self.flush();
        light.specialize(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |light| self.hold::<false>(light, accumulator, corner, batch),
        );
    }

    /// Sends a held subtile now and then. Call it at every `k_tile` of a mainloop of these `k_tiles`.
    #[inline(always)]
    pub fn trickle(&mut self, k_tile: u32, k_tiles: u32) {
        if self.held_count > 0 && due(k_tile, k_tiles).is_some() {
            self.send_oldest();
        }
    }

    /// Sends all held subtiles.
    #[inline(always)]
    pub fn flush(&mut self) {
        while self.held_count > 0 {
            self.send_oldest();
        }
        // This tells the compiler that their registers are free.
        self.held = [Subtile::ZERO; MAX_HELD];
    }

    /// Whether `output` leaves its C to [`fetch`](Self::fetch), where that can read it.
    #[inline(always)]
    pub fn fetches(output: &Op) -> bool {
        Self::CAN_FETCH & output.blend().is_some()
    }

    /// Whether the operation [blends](OutputOp::blend) the tile of C at `corner`, and a mainloop of
    /// these `k_tiles` can [`fetch`](Self::fetch) that.
    #[inline(always)]
    pub fn can_fetch(&self, k_tiles: u32, corner: MatrixCoord, c: &Source<T>) -> bool {
        let last = corner + M::EXTENT - MatrixCoord::new(1, 1);
        Self::fetches(self.output)
            & (k_tiles >= 2 * Self::HELD * LEAST_GAP)
            & c.contains(last)
            & Mask::loaded::<Op>().has_all(corner, M::EXTENT)
            & c.has_runs(1, 16 / size_of::<T>() as u32, last.column)
    }

    /// Reads a subtile of the `tile` of C now and then. Call it at every k-tile of the mainloop, after
    /// [`trickle`](Self::trickle), and [`hold_blended`](Self::hold_blended) at its end.
    ///
    /// # Safety
    /// [`can_fetch`](Self::can_fetch) must hold for the corner and matrix that `tile` returns.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub unsafe fn fetch(
        &mut self,
        k_tile: u32,
        k_tiles: u32,
        tile: impl FnOnce() -> (MatrixCoord, Source<T>),
    ) {
        if !Self::CAN_FETCH {
            return;
        }
        let index = due(k_tile, k_tiles).map(|number| number.wrapping_sub(Self::HELD));
        let Some(index) = index.filter(|&index| index < Self::HELD) else { return };
        for earlier in 0..Self::HELD - 1 {
            if earlier + 1 == thread::opaque(index) {
                self.held[earlier as usize] = self.staging.receive::<M>();
            }
        }
        let (corner, c) = tile();
        self.staging.acquire();
        // SAFETY: the tile lies inside C, whose rows are aligned.
        unsafe { self.staging.request(&c, corner + self.offset + Self::subtile_offset(index)) };
    }

    /// Finishes a tile whose C has been [fetched](Self::fetch), and holds the results in its place.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn hold_blended(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        if Self::CAN_FETCH
            && let Some(blend) = self.output.blend()
        {
            self.held[Self::HELD as usize - 1] = self.staging.receive::<M>();
            self.hold::<true>(&blend, accumulator, corner, batch);
        }
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn hold<const IS_FETCHED: bool>(
        &mut self,
        output: &impl OutputOp<Sum = M::Sum, Output = T>,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        self.each_subtile::<IS_FETCHED>(output, accumulator, corner, batch, Self::hold_or_send);
        self.held_count = Self::HELD;
    }

    #[inline(always)]
    fn hold_or_send(&mut self, index: u32, subtile: Subtile<T>) {
        match index.checked_sub(Self::SUBTILES - Self::HELD) {
            Some(place) => self.held[place as usize] = subtile,
            None => self.send_subtile(index, subtile),
        }
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn send_oldest(&mut self) {
        self.staging.acquire();
        let lane = self.staging.lane::<M>(Op::IS_PAIRED);
        for place in 0..Self::HELD {
            if place + self.held_count == Self::HELD {
                self.staging.write_subtile::<M>(lane, &self.held[place as usize], Op::IS_PAIRED);
            }
        }
        self.staging.send(&self.position(Self::SUBTILES - self.held_count), Mask::loaded::<Op>());
        self.held_count -= 1;
    }
}
