//! Barriers: threads wait for each other, and each learns all that the others have done.

use std::mem;
use std::ops::Range;
use std::panic::Location;

use crate::clock::Clock;
use crate::fault::{FaultKind, Site};
use crate::machine::{self, Machine};
use crate::mutation::is_omitted;
use crate::report::Report;
use crate::scheduler::{Wait, suspend};

/// How many numbered barriers a block has. The warp's and the cluster's come after them.
const NUMBERED: u32 = 16;
const WARP: u32 = NUMBERED;
const CLUSTER: u32 = NUMBERED + 1;

#[derive(Default)]
pub(crate) struct Barrier {
    expected: usize,
    arrived: Vec<(usize, Site)>,
    clock: Clock,
}

/// Waits at the block's barrier `number` for `threads` threads, or for all if that is `None`.
///
/// The threads of one warp must arrive from the same place.
#[track_caller]
pub fn sync_block(number: u32, threads: Option<u32>) {
    let site = Location::caller();
    if number >= NUMBERED || threads.is_some_and(|count| count == 0 || count % 32 != 0) {
        let rule = "a barrier has a number below 16 and counts whole warps";
        let cure = "give it a multiple of 32 threads, or use `warp::sync` within one warp";
        Report::new(FaultKind::InvalidUse, rule).help(cure).raise();
    }
    sync("a block barrier", number, site, |machine| {
        let block = machine.block(machine.rank());
        check_convergence(machine, (block.start, number), site);
        let expected = threads.map_or(block.len(), |count| count as usize);
        (block, expected)
    });
}

/// Waits for every thread of the warp.
#[track_caller]
pub fn sync_warp() {
    sync("a warp barrier", WARP, Location::caller(), |machine| all_of(machine.group(32)));
}

/// Waits for every thread of the cluster.
#[track_caller]
pub fn sync_cluster() {
    let everyone = |machine: &Machine| all_of(0..machine.threads.len());
    sync("the cluster barrier", CLUSTER, Location::caller(), everyone);
}

fn all_of(threads: Range<usize>) -> (Range<usize>, usize) {
    (threads.clone(), threads.len())
}

fn check_convergence(machine: &Machine, key: (usize, u32), site: Site) {
    let warp = machine.group(32);
    let arrived = machine.barriers.get(&key).map_or(&[][..], |barrier| &barrier.arrived);
    let sibling = arrived.iter().rev().find(|(thread, _)| warp.contains(thread));
    if let Some(&(thread, other)) = sibling.filter(|(_, other)| *other != site) {
        Report::new(FaultKind::Divergence, "a warp is split between two barriers")
            .line(other, format!("{} waits at one", machine.describe(thread)))
            .line(site, format!("{} reaches the other", machine.describe(machine.current)))
            .help("move the barrier out of the branch, so that the whole warp makes the same call")
            .raise();
    }
}

/// `scope` gives the threads that share the barrier, and how many of them must arrive.
fn sync(
    name: &'static str,
    number: u32,
    site: Site,
    scope: impl FnOnce(&Machine) -> (Range<usize>, usize),
) {
    if is_omitted(name, site) {
        return;
    }
    let wait = machine::with(|machine| {
        let (owners, expected) = scope(machine);
        let key = (owners.start, number);
        let mut barrier = mem::take(machine.barriers.entry(key).or_default());
        if let Some(&(thread, other)) = barrier.arrived.first()
            && barrier.expected != expected
        {
            let expects = |thread, count| format!("{} expects {count}", machine.describe(thread));
            Report::new(FaultKind::Divergence, "threads disagree on how many meet at a barrier")
                .line(other, expects(thread, barrier.expected))
                .line(site, expects(machine.current, expected))
                .help("give every caller the same count, and each team its own barrier number")
                .raise();
        }
        barrier.expected = expected;
        barrier.arrived.push((machine.current, site));
        machine.release(&mut barrier.clock);
        if barrier.arrived.len() < expected {
            machine.barriers.insert(key, barrier);
            return Some(Wait::Peers { name, among: owners, needed: expected });
        }
        for (thread, _) in barrier.arrived {
            machine.threads[thread].clock.copy_from(&barrier.clock);
            machine.count_banks(thread..thread + 1);
            machine.wake(thread);
        }
        None
    });
    if let Some(wait) = wait {
        suspend(wait, site);
    }
}
