//! Counting bank conflicts in shared memory.
//!
//! Threads run one at a time, so each logs its accesses. When a warp next meets, at a barrier or a
//! collective instruction, the n-th access that each lane has made from one site counts as one
//! access of the warp.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use falchion_layout::{AccessWidth, BANK_BYTES, BANKS, bank_conflicts};

use crate::fault::Site;
use crate::machine::Machine;

const LANES: usize = 32;

/// The totals of one place in a kernel's source that accesses shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BankConflicts {
    /// The place.
    pub site: Site,
    /// How many times a warp made the access.
    pub accesses: u64,
    /// The extra passes that those accesses needed in all.
    pub conflicts: u64,
}

/// Gathers the bank conflicts of the launches that it is given to. Clones share their totals.
///
/// ```
/// use falchion_emulator::{BankCounter, Launch, shared, thread};
///
/// let one_bank = || shared::write(shared::BASE + 128 * thread::position().lane, &[0; 4]);
/// let counter = BankCounter::default();
/// let launch = Launch::new([1, 1, 1], [32, 1, 1]).shared_bytes(4096);
/// launch.bank_counter(Some(counter.clone())).run(&one_bank)?;
/// assert_eq!(counter.take()[0].conflicts, 31);
/// # Ok::<(), falchion_emulator::Fault>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct BankCounter(Arc<Mutex<BTreeMap<Site, BankConflicts>>>);

impl BankCounter {
    /// The totals since the last call, in the order of the sites' files and lines.
    pub fn take(&self) -> Vec<BankConflicts> {
        mem::take(&mut *self.totals()).into_values().collect()
    }

    fn totals(&self) -> MutexGuard<'_, BTreeMap<Site, BankConflicts>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The addresses that each lane has accessed since its warp last met, by site and size.
pub(crate) type WarpLog = BTreeMap<(Site, usize), [Vec<u32>; LANES]>;

impl Machine {
    /// Logs an access of the current thread, if conflicts are being counted.
    #[inline]
    pub(crate) fn log_banks(&mut self, site: Site, address: u32, length: usize) {
        if self.launch.bank_counter.is_some() {
            let first = self.group(LANES).start;
            let lanes = self.bank_logs.entry(first).or_default().entry((site, length)).or_default();
            lanes[self.current - first].push(address);
        }
    }

    /// Counts and forgets the logs of the warps whose first thread is among `threads`.
    pub(crate) fn count_banks(&mut self, threads: Range<usize>) {
        let Some(counter) = &self.launch.bank_counter else { return };
        for (_, log) in self.bank_logs.extract_if(threads, |_, _| true) {
            for ((site, length), lanes) in log {
                let accesses = lanes.iter().map(Vec::len).max().unwrap_or(0);
                let conflicts: u64 = (0..accesses).map(|n| conflicts_of(&lanes, n, length)).sum();
                let mut totals = counter.totals();
                let none = BankConflicts { site, accesses: 0, conflicts: 0 };
                let total = totals.entry(site).or_insert(none);
                total.accesses += accesses as u64;
                total.conflicts += conflicts;
            }
        }
    }
}

/// The conflicts of one access of a warp. An idle lane keeps its place among those served together.
fn conflicts_of(lanes: &[Vec<u32>; LANES], occurrence: usize, length: usize) -> u64 {
    let width = match length {
        ..=4 => AccessWidth::Bits32,
        5..=8 => AccessWidth::Bits64,
        _ => AccessWidth::Bits128,
    };
    let conflicts = |together: &[Vec<u32>]| {
        let active = together.iter().filter_map(|lane| lane.get(occurrence));
        bank_conflicts(&active.map(|&address| address.into()).collect::<Vec<_>>(), width)
    };
    lanes.chunks((BANKS * BANK_BYTES / width.bytes()) as usize).map(conflicts).sum()
}
