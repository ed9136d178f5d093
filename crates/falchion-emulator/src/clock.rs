//! Vector clocks: what each thread knows to have happened.
//!
//! Whatever touches memory owns a *slot* and counts its own epochs in it: a thread, an mbarrier
//! (whose epochs are its phases) or a queue of asynchronous work (its groups). An access is stamped
//! with its owner's epoch, and is ordered before a thread whose clock has reached that stamp.

/// One epoch of one slot. Epochs start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub slot: u32,
    pub epoch: u32,
}

/// The latest known epoch of every slot. Absent slots are at 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Vec<u32>);

impl Clock {
    pub fn has_seen(&self, stamp: Stamp) -> bool {
        self.0.get(stamp.slot as usize).is_some_and(|&epoch| epoch >= stamp.epoch)
    }

    pub fn see(&mut self, stamp: Stamp) {
        let slot = stamp.slot as usize;
        self.cover(slot + 1);
        self.0[slot] = self.0[slot].max(stamp.epoch);
    }

    pub fn join(&mut self, other: &Self) {
        self.cover(other.0.len());
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = (*mine).max(*theirs);
        }
    }

    fn cover(&mut self, slots: usize) {
        if self.0.len() < slots {
            self.0.resize(slots, 0);
        }
    }
}
