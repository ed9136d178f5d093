//! Two warpgroups that take turns on the tensor cores.

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::warpgroup;

/// One warpgroup's side of the turns. Each side has a barrier, whose phase the other ends.
#[doc(alias = "OrderedSequenceBarrier")]
pub struct Turns {
    barriers: SharedPtr<u64>,
    side: u32,
    parity: u32,
}

impl Turns {
    pub const SHARED_BYTES: u32 = 2 * size_of::<u64>() as u32;

    #[inline(always)]
    pub fn init(barriers: SharedPtr<u64>) {
        for side in 0..2 {
            Mbarrier::at(barriers.offset(side)).init(warpgroup::THREADS);
        }
    }

    /// Side 0 begins, by waiting for the phase before the first.
    #[inline(always)]
    pub fn new(barriers: SharedPtr<u64>, side: u32) -> Self {
        Self { barriers, side, parity: 1 - side }
    }

    #[inline(always)]
    pub fn is_first(&self) -> bool {
        self.side == 0
    }

    #[inline(always)]
    pub fn wait(&mut self) {
        Mbarrier::at(self.barriers.offset(self.side)).wait(self.parity);
        self.parity ^= 1;
    }

    #[inline(always)]
    pub fn hand_over(&self) {
        Mbarrier::at(self.barriers.offset(1 - self.side)).arrive();
    }
}
