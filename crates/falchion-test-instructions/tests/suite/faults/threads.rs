//! Faults among the threads of one block.

use falchion_arch::{Arch, Resources, kernel, shared, thread, warp};
use falchion_emulator::FaultKind::{Deadlock, Divergence, InvalidUse, Panic, Race};

use self::Flaw::*;
use super::{Scene, assert_caught, assert_clean, outcomes};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    NoBarrierBeforeRead,
    NoBarrierBeforeOverwrite,
    WarpBarrierForBlock,
    ShuffleForBarrier,
    SharedSlot,
    SplitBarrier,
    SplitShuffle,
    BarrierCountsDiffer,
    BarrierOfHalfAWarp,
    EarlyReturn,
    Panics,
}

/// Each thread has a byte, so neighbours share words.
fn exchange(scene: &Scene<Flaw>) {
    let (me, slots) = (thread::thread_idx_x(), shared::base::<u8>());
    assert!(!scene.has(Panics) || me != 7, "seven is unlucky");
    if scene.has(EarlyReturn) && me >= 40 {
        return;
    }
    slots.offset(if scene.has(SharedSlot) { me / 2 } else { me }).store(1);
    match scene.flaw {
        Some(NoBarrierBeforeRead) => {}
        Some(WarpBarrierForBlock) => warp::sync(),
        Some(SplitBarrier) if me % 2 == 0 => thread::sync_threads(),
        Some(BarrierCountsDiffer) => thread::sync_some_threads(1, 64 + me / 32 * 32),
        Some(BarrierOfHalfAWarp) => thread::sync_some_threads(1, 16),
        _ => thread::sync_threads(),
    }
    let theirs = slots.offset(63 - me).load();
    // Whole warps may reach one barrier from different places.
    match me {
        _ if scene.has(NoBarrierBeforeOverwrite) => {}
        ..32 => thread::sync_some_threads(2, 64),
        _ => thread::sync_some_threads(2, 64),
    }
    slots.offset(me).store(theirs);
    match scene.flaw {
        Some(SplitShuffle) if me % 2 == 0 => _ = warp::shuffle(me, 0),
        Some(SplitShuffle | ShuffleForBarrier) => _ = warp::shuffle(me, 1),
        _ => warp::sync(),
    }
    assert_eq!(slots.offset(me ^ 1).load(), 1);
}

kernel! {
    static KERNEL: Kernel<Scene<Flaw>> {
        body: exchange, resources: Resources::new(Arch::Sm75, 64).with_shared_bytes(64),
    }
}

#[test]
fn the_correct_kernel_raises_no_alarm() {
    assert_clean(&KERNEL);
}

#[test]
fn a_missing_or_weak_barrier_is_a_race() {
    for flaw in [NoBarrierBeforeRead, NoBarrierBeforeOverwrite, WarpBarrierForBlock] {
        assert_caught(&KERNEL, flaw, &[Race], "races with");
    }
    assert_caught(&KERNEL, ShuffleForBarrier, &[Race], "races with a write by thread");
    assert_caught(&KERNEL, SharedSlot, &[Race], "a write of shared memory");
}

#[test]
fn threads_that_part_ways_are_divergent() {
    assert_caught(&KERNEL, SplitBarrier, &[Divergence], "its warp is split between barriers");
    assert_caught(&KERNEL, SplitShuffle, &[Divergence], "reached shfl, but its peers wait");
    assert_caught(&KERNEL, BarrierCountsDiffer, &[Divergence], "threads, others");
    assert_caught(&KERNEL, BarrierOfHalfAWarp, &[InvalidUse], "whole warps");
}

#[test]
fn a_deadlock_says_who_waits_where() {
    let report = "deadlock, after 24 threads of the cluster have exited\n  \
        thread 0 of block (0, 0, 0) and 39 more wait for the others at a block barrier";
    assert_caught(&KERNEL, EarlyReturn, &[Deadlock], report);
}

#[test]
fn a_panic_names_its_thread() {
    let fault = outcomes(&KERNEL, Some(Panics)).next().unwrap().unwrap_err();
    let report = "thread 7 of block (0, 0, 0): the kernel panicked: seven is unlucky";
    assert_eq!((fault.kind(), fault.to_string().as_str()), (Panic, report));
}

#[test]
fn the_seed_alone_decides_the_schedule() {
    let reports = || -> Vec<_> {
        outcomes(&KERNEL, Some(SharedSlot)).map(|fault| fault.unwrap_err().to_string()).collect()
    };
    assert_eq!(reports(), reports());
    assert!(reports().windows(2).any(|pair| pair[0] != pair[1]));
}
