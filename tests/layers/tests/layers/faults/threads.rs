//! Faults among the threads of one block.

use falchion_arch::{Arch, Resources, kernel, shared, thread, warp};
use falchion_emulator::FaultKind::Panic;

use self::Flaw::*;
use super::{Scene, outcomes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NoBarrierBeforeRead,
    NoBarrierBeforeOverwrite,
    WarpBarrierForBlock,
    ShuffleForBarrier,
    SharedSlot,
    SplitBarrier,
    SplitShuffle,
    ShuffleInBranch,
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
    slots.offset(if scene.has(SharedSlot) { me / 2 } else { me }).store(1); // @write
    match scene.flaw {
        Some(NoBarrierBeforeRead) => {}
        Some(WarpBarrierForBlock) => warp::sync(),
        Some(SplitBarrier) if me % 2 == 0 => thread::sync_threads(), // @even
        Some(BarrierCountsDiffer) => thread::sync_some_threads(1, 64 + me / 32 * 32), // @counted
        Some(BarrierOfHalfAWarp) => thread::sync_some_threads(1, 16), // @half
        _ => thread::sync_threads(),                                 // @barrier
    }
    let theirs = slots.offset(63 - me).load(); // @read
    // Whole warps may reach one barrier from different places.
    match me {
        _ if scene.has(NoBarrierBeforeOverwrite) => {}
        ..32 => thread::sync_some_threads(2, 64),
        _ => thread::sync_some_threads(2, 64),
    }
    slots.offset(me).store(theirs); // @overwrite
    match scene.flaw {
        Some(SplitShuffle) if me % 2 == 0 => _ = warp::shuffle(me, 0), // @shuffle
        Some(ShuffleInBranch) if me % 32 < 16 => _ = warp::shuffle(me, 2), // @branch
        Some(SplitShuffle | ShuffleForBarrier) => _ = warp::shuffle(me, 1), // @other
        _ => warp::sync(),
    }
    assert_eq!(slots.offset(me ^ 1).load(), 1); // @reread
}

kernel! {
    pub static KERNEL: Kernel<Scene<Flaw>> {
        body: exchange, resources: Resources::new(Arch::Sm75, 64).with_shared_bytes(64),
    }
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
