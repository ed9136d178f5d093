//! Faults of one thread in one instruction.

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::{Arch, Resources, global, kernel, shared, warp};
use falchion_emulator::FaultKind::{Divergence, InvalidUse, Misaligned, OutOfBounds};

use self::Flaw::*;
use super::{BOX_BYTES, Scene, assert_caught, assert_clean};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    SharedPastEnd,
    SharedBeforeStart,
    SharedMisaligned,
    GlobalPastEnd,
    GlobalNull,
    GlobalMisaligned,
    BoxPastEnd,
    BoxMisalignedInShared,
    BoxMisalignedInTensor,
    BoxStoredAtNegative,
    BlankMap,
    WrongRank,
    CounterMisaligned,
    MbarrierUninitialised,
    MbarrierOverwritten,
    MbarrierArrivedTwice,
    ParityOfTwo,
    LoneShuffle,
}

const SHARED_BYTES: u32 = 2 * BOX_BYTES;

fn plain_accesses(scene: &Scene<Flaw>) {
    let slot = shared::base::<[u32; 4]>().byte_offset(match scene.flaw {
        Some(SharedPastEnd) => SHARED_BYTES,
        Some(SharedBeforeStart) => 16u32.wrapping_neg(),
        Some(SharedMisaligned) => 8,
        _ => SHARED_BYTES - 16,
    });
    let place = match scene.flaw {
        Some(GlobalPastEnd) => scene.buffer.wrapping_add(4 * BOX_BYTES as usize),
        Some(GlobalNull) => std::ptr::null_mut(),
        Some(GlobalMisaligned) => scene.buffer.wrapping_add(4),
        _ => scene.buffer.wrapping_add(4 * BOX_BYTES as usize - 16),
    };
    // SAFETY: the emulator checks the pointer before it follows it.
    slot.store(unsafe { global::load(place.cast()) });
    // SAFETY: as above.
    unsafe { global::store(place.cast(), slot.load()) };
    // SAFETY: as above.
    unsafe { global::fetch_add(place.wrapping_add(scene.has(CounterMisaligned).into()).cast(), 0) };
    if scene.has(LoneShuffle) {
        warp::shuffle(0, 0);
    }
}

fn bulk_copies(scene: &Scene<Flaw>) {
    let storage = shared::base::<u64>().byte_offset(BOX_BYTES + 512);
    let barrier = Mbarrier::at(storage);
    if !scene.has(MbarrierUninitialised) {
        barrier.init(1);
    }
    if scene.has(MbarrierOverwritten) {
        storage.cast::<u8>().store(0x55);
    }
    barrier.arrive_expecting(BOX_BYTES);
    if scene.has(MbarrierArrivedTwice) {
        barrier.arrive();
    }
    let tile = shared::base::<u8>().offset(match scene.flaw {
        Some(BoxPastEnd) => SHARED_BYTES - 128,
        Some(BoxMisalignedInShared) => 64,
        _ => 0,
    });
    let map = if scene.has(BlankMap) { &TensorMap::default() } else { &scene.map };
    if scene.has(WrongRank) {
        tma::load(tile, map, [0, 0, 0], barrier);
    }
    tma::load(tile, map, [if scene.has(BoxMisalignedInTensor) { 4 } else { 8 }, 0], barrier);
    barrier.wait(if scene.has(ParityOfTwo) { 2 } else { 0 });
    tma::store(map, [0, if scene.has(BoxStoredAtNegative) { u32::MAX } else { 8 }], tile);
    tma::commit_stores();
    tma::wait_for_stores_to_read::<0>();
}

const RESOURCES: Resources = Resources::new(Arch::Sm90a, 1).with_shared_bytes(SHARED_BYTES);

kernel! {
    static PLAIN: Kernel<Scene<Flaw>> { body: plain_accesses, resources: RESOURCES }
    static BULK: Kernel<Scene<Flaw>> { body: bulk_copies, resources: RESOURCES }
}

#[test]
fn the_correct_kernels_raise_no_alarm() {
    assert_clean(&PLAIN);
    assert_clean(&BULK);
}

#[test]
fn an_access_outside_memory_is_out_of_bounds() {
    assert_caught(&PLAIN, SharedPastEnd, &[OutOfBounds], "16 bytes at 2048 are outside 2048");
    assert_caught(&PLAIN, SharedBeforeStart, &[OutOfBounds], "16 bytes at -16 are outside");
    assert_caught(&PLAIN, GlobalPastEnd, &[OutOfBounds], "outside a global buffer of 4096 bytes");
    assert_caught(&PLAIN, GlobalNull, &[OutOfBounds], "0x0 is in no buffer");
    assert_caught(&BULK, BoxPastEnd, &[OutOfBounds], "1024 bytes at 1920 are outside");
}

#[test]
fn an_access_off_its_boundary_is_misaligned() {
    assert_caught(&PLAIN, SharedMisaligned, &[Misaligned], "not aligned to 16 bytes");
    assert_caught(&PLAIN, GlobalMisaligned, &[Misaligned], "byte 4 of a global buffer");
    assert_caught(&PLAIN, CounterMisaligned, &[Misaligned], "not aligned to 4 bytes");
    assert_caught(&BULK, BoxMisalignedInShared, &[Misaligned], "not aligned to 128 bytes");
    assert_caught(&BULK, BoxMisalignedInTensor, &[Misaligned], "starts at element 4");
}

#[test]
fn a_bulk_copy_against_its_contract_is_invalid() {
    assert_caught(&BULK, BoxStoredAtNegative, &[InvalidUse], "negative coordinate");
    assert_caught(&BULK, WrongRank, &[InvalidUse], "3 coordinates to a map of rank 2");
    assert_caught(&BULK, BlankMap, &[InvalidUse], "the tensor map is blank");
}

#[test]
fn an_mbarrier_against_its_contract_is_invalid() {
    assert_caught(&BULK, MbarrierUninitialised, &[InvalidUse], "uninitialised");
    assert_caught(&BULK, MbarrierOverwritten, &[InvalidUse], "overwritten");
    assert_caught(&BULK, MbarrierArrivedTwice, &[InvalidUse], "overflows the mbarrier at 1536");
    assert_caught(&BULK, ParityOfTwo, &[InvalidUse], "a parity is 0 or 1, not 2");
}

#[test]
fn a_collective_needs_a_whole_warp() {
    assert_caught(&PLAIN, LoneShuffle, &[Divergence], "shfl needs 32 threads, but has 1");
}
