//! Barriers: threads wait for each other, and each learns all that the others have done.

use std::mem;
use std::ops::Range;
use std::panic::Location;

use crate::clock::Clock;
use crate::fault::{FaultKind, Site, fail_at};
use crate::machine::{self, Machine};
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
        fail_at(site, FaultKind::InvalidUse, rule);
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
        let who = machine.describe(thread);
        let message = format!("its warp is split between barriers: {who} waits at {other}");
        fail_at(site, FaultKind::Divergence, message);
    }
}

/// `scope` gives the threads that share the barrier, and how many of them must arrive.
fn sync(
    name: &'static str,
    number: u32,
    site: Site,
    scope: impl FnOnce(&Machine) -> (Range<usize>, usize),
) {
    let is_last = machine::with(|machine| {
        let (owners, expected) = scope(machine);
        let key = (owners.start, number);
        let mut barrier = mem::take(machine.barriers.entry(key).or_default());
        if !barrier.arrived.is_empty() && barrier.expected != expected {
            let message = format!("expects {expected} threads, others {}", barrier.expected);
            fail_at(site, FaultKind::Divergence, message);
        }
        barrier.expected = expected;
        barrier.arrived.push((machine.current, site));
        machine.release(&mut barrier.clock);
        if barrier.arrived.len() < expected {
            machine.barriers.insert(key, barrier);
            return false;
        }
        for (thread, _) in barrier.arrived {
            machine.threads[thread].clock.clone_from(&barrier.clock);
            machine.count_banks(thread..thread + 1);
            machine.wake(thread);
        }
        true
    });
    if !is_last {
        suspend(Wait::Peers(name), site);
    }
}
