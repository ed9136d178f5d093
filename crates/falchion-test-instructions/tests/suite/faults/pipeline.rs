//! Faults in a pipeline of bulk loads, products and bulk stores.

use falchion_arch::mbarrier::{self, Mbarrier};
use falchion_arch::shared::{self, SharedPtr, SwizzleMode};
use falchion_arch::wgmma::{self, Descriptor, KMajor};
use falchion_arch::{Arch, Resources, kernel, thread, tma};
use falchion_core::f16;
use falchion_emulator::FaultKind::{Deadlock, Divergence, InvalidUse, MissingProxyFence, Race};

use self::Flaw::*;
use super::{BOX_BYTES, Scene, assert_caught, assert_clean, outcomes};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    NoBarrierAfterInit,
    NoFullWait,
    NoEmptyWait,
    ProducerPhaseInverted,
    ConsumerPhaseStuck,
    TooManyBytes,
    TooFewBytes,
    NoProductFence,
    NoProductCommit,
    OperandsDiffer,
    ReleasedBeforeWait,
    WaitLeavesOnePending,
    ReadInFlight,
    ScaledInFlight,
    OverwrittenInFlight,
    NoProxyFence,
    ProxyFenceBeforeWrite,
    NoBarrierBeforeStore,
    NoStoreWait,
    NoLastStoreWait,
}

const ROUNDS: u32 = 3;

fn stage() -> SharedPtr<f16> {
    shared::base()
}

fn full_and_empty() -> [Mbarrier; 2] {
    [0, 8].map(|offset| Mbarrier::at(shared::base().byte_offset(2 * BOX_BYTES + offset)))
}

fn produce(scene: &Scene<Flaw>, round: u32) {
    let [full, empty] = full_and_empty();
    match scene.flaw {
        Some(NoEmptyWait) if round == 1 => full.wait(0),
        Some(ProducerPhaseInverted) => empty.wait(round % 2),
        _ => empty.wait((round + 1) % 2),
    }
    full.arrive_expecting(match scene.flaw {
        Some(TooManyBytes) => BOX_BYTES + 16,
        Some(TooFewBytes) => BOX_BYTES - 16,
        _ => BOX_BYTES,
    });
    tma::load(stage(), &scene.map, [0, 8 * round], full);
}

fn multiply(scene: &Scene<Flaw>, round: u32) -> [f32; 2] {
    let [full, empty] = full_and_empty();
    let me = thread::thread_idx_x();
    let release = || (me == 0).then(|| empty.arrive());
    let operand = Descriptor::<f16, KMajor>::new(stage(), SwizzleMode::Bytes128, 0, 0);
    let operand = operand.byte_offset(if scene.has(OperandsDiffer) { me / 64 * 32 } else { 0 });
    let mut d = [1.0; 4];

    if !scene.has(NoFullWait) {
        full.wait(if scene.has(ConsumerPhaseStuck) { 0 } else { round % 2 });
    }
    if !scene.has(NoProductFence) {
        wgmma::fence();
    }
    // SAFETY: the emulator keeps no pointer to `d`, so the flaws below are only wrong, not unsound.
    unsafe { wgmma::multiply_add(&mut d, operand, operand) };
    if !scene.has(NoProductCommit) {
        wgmma::commit();
    }
    let early = [d[0], d[1]];
    match scene.flaw {
        Some(ReleasedBeforeWait) => _ = release(),
        Some(ScaledInFlight) => d = d.map(|value| 2.0 * value),
        Some(OverwrittenInFlight) if me == 77 => d[3] = 0.0,
        _ => {}
    }
    if scene.has(WaitLeavesOnePending) {
        wgmma::wait::<1>()
    } else {
        wgmma::wait::<0>()
    }
    wgmma::settle(&mut d);
    if !scene.has(ReleasedBeforeWait) {
        release();
    }
    if scene.has(ReadInFlight) { early } else { [d[0], d[1]] }
}

fn store(scene: &Scene<Flaw>, round: u32, values: [f32; 2]) {
    let (me, tile) = (thread::thread_idx_x(), shared::base().byte_offset(BOX_BYTES));
    thread::sync_some_threads(1, 128);
    if scene.has(ProxyFenceBeforeWrite) {
        shared::fence_for_async();
    }
    tile.offset(me).store(values);
    if !(scene.has(ProxyFenceBeforeWrite) || scene.has(NoProxyFence) && me == 99) {
        shared::fence_for_async();
    }
    if !scene.has(NoBarrierBeforeStore) {
        thread::sync_some_threads(1, 128);
    }
    if me == 0 {
        tma::store(&scene.map, [0, 24], tile);
        tma::commit_stores();
        if !scene.has(if round + 1 == ROUNDS { NoLastStoreWait } else { NoStoreWait }) {
            tma::wait_for_stores_to_read::<0>();
        }
    }
}

fn pipeline(scene: &Scene<Flaw>) {
    let me = thread::thread_idx_x();
    if me == 0 {
        full_and_empty().iter().for_each(|barrier| barrier.init(1));
        mbarrier::fence_init();
    }
    if !scene.has(NoBarrierAfterInit) {
        thread::sync_threads();
    }
    for round in 0..ROUNDS {
        match me {
            ..128 => store(scene, round, multiply(scene, round)),
            128 => produce(scene, round),
            _ => {}
        }
    }
}

kernel! {
    static KERNEL: Kernel<Scene<Flaw>> {
        body: pipeline,
        resources: Resources::new(Arch::Sm90a, 160).with_shared_bytes(2 * BOX_BYTES + 16),
    }
}

#[test]
fn the_correct_kernel_raises_no_alarm() {
    assert_clean(&KERNEL);
}

#[test]
fn a_missing_mbarrier_wait_is_a_race() {
    assert_caught(&KERNEL, NoFullWait, &[Race], "an asynchronous write");
    assert_caught(&KERNEL, NoEmptyWait, &[Race], "an asynchronous write");
    assert_caught(&KERNEL, NoBarrierAfterInit, &[Race, InvalidUse], "");
}

#[test]
fn a_wrong_phase_is_a_deadlock_or_a_race() {
    assert_caught(
        &KERNEL,
        ProducerPhaseInverted,
        &[Deadlock],
        "thread 128 of block (0, 0, 0) waits",
    );
    assert_caught(&KERNEL, ConsumerPhaseStuck, &[Deadlock, Race], "");
}

#[test]
fn a_wrong_byte_count_is_a_deadlock_that_gives_the_difference() {
    assert_caught(&KERNEL, TooManyBytes, &[Deadlock], "phase 0 lacks 0 arrivals and 16 bytes");
    assert_caught(&KERNEL, TooFewBytes, &[Deadlock], "phase 0 lacks 0 arrivals and -16 bytes");
}

#[test]
fn memory_reused_before_its_reader_is_awaited_is_a_race() {
    assert_caught(&KERNEL, ReleasedBeforeWait, &[Race], "races with an asynchronous read");
    assert_caught(&KERNEL, NoStoreWait, &[Race], "races with an asynchronous read by thread 0");
    assert_caught(
        &KERNEL,
        NoLastStoreWait,
        &[Race],
        "exits without waiting for an asynchronous read",
    );
}

#[test]
fn an_accumulator_in_flight_is_out_of_reach() {
    for flaw in [WaitLeavesOnePending, NoProductCommit] {
        assert_caught(&KERNEL, flaw, &[Race], "the accumulator is used before a wait");
    }
    for flaw in [ScaledInFlight, OverwrittenInFlight] {
        assert_caught(&KERNEL, flaw, &[Race], "the accumulator was changed");
    }
    for outcome in outcomes(&KERNEL, Some(ReadInFlight)) {
        assert!(outcome.unwrap()[768..].iter().all(|value| value.is_nan()));
    }
}

#[test]
fn a_product_needs_a_fence_and_uniform_operands() {
    assert_caught(&KERNEL, NoProductFence, &[InvalidUse], "a wgmma.fence must precede");
    assert_caught(&KERNEL, OperandsDiffer, &[Divergence], "different operands");
}

#[test]
fn a_bulk_store_needs_a_proxy_fence_and_a_barrier_after_each_write() {
    assert_caught(&KERNEL, NoProxyFence, &[MissingProxyFence], "after a write by thread 99");
    assert_caught(&KERNEL, ProxyFenceBeforeWrite, &[MissingProxyFence], "lacks a proxy fence");
    assert_caught(&KERNEL, NoBarrierBeforeStore, &[Race], "an asynchronous read");
}
