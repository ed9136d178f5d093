//! Faults of one thread in one instruction.

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::{Arch, Resources, global, kernel, shared, warp};

use self::Flaw::*;
use super::{BOX_BYTES, Scene};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    SharedPastEnd,
    SharedBeforeStart,
    SharedMisaligned,
    GlobalPastEnd,
    GlobalBeforeStart,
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
        Some(GlobalBeforeStart) => scene.buffer.wrapping_sub(16),
        Some(GlobalNull) => std::ptr::null_mut(),
        Some(GlobalMisaligned) => scene.buffer.wrapping_add(4),
        _ => scene.buffer.wrapping_add(4 * BOX_BYTES as usize - 16),
    };
    // SAFETY: the emulator checks the pointer before it follows it.
    slot.store(unsafe { global::load(place.cast()) }); // @access
    // SAFETY: as above.
    unsafe { global::store(place.cast(), slot.load()) };
    // SAFETY: as above.
    unsafe { global::fetch_add(place.wrapping_add(scene.has(CounterMisaligned).into()).cast(), 0) }; // @counter
    if scene.has(LoneShuffle) {
        warp::shuffle(0, 0); // @shuffle
    }
}

fn tma_copies(scene: &Scene<Flaw>) {
    let storage = shared::base::<u64>().byte_offset(BOX_BYTES + 512);
    let barrier = Mbarrier::at(storage);
    if !scene.has(MbarrierUninitialised) {
        barrier.init(1); // @init
    }
    if scene.has(MbarrierOverwritten) {
        storage.cast::<u8>().store(0x55);
    }
    barrier.arrive_expecting(BOX_BYTES); // @announce
    if scene.has(MbarrierArrivedTwice) {
        barrier.arrive(); // @arrive
    }
    let tile = shared::base::<u8>().offset(match scene.flaw {
        Some(BoxPastEnd) => SHARED_BYTES - 128,
        Some(BoxMisalignedInShared) => 64,
        _ => 0,
    });
    let map = if scene.has(BlankMap) { &TensorMap::default() } else { &scene.map };
    if scene.has(WrongRank) {
        tma::load(tile, map, [0, 0, 0], barrier); // @rank
    }
    tma::load(tile, map, [if scene.has(BoxMisalignedInTensor) { 4 } else { 8 }, 0], barrier); // @load
    barrier.wait(if scene.has(ParityOfTwo) { 2 } else { 0 }); // @wait
    tma::store(map, [0, if scene.has(BoxStoredAtNegative) { u32::MAX } else { 8 }], tile); // @store
    tma::commit_stores();
    tma::wait_for_stores_to_read::<0>();
}

const RESOURCES: Resources = Resources::new(Arch::Sm90a, 1).with_shared_bytes(SHARED_BYTES);

kernel! {
    pub static PLAIN: Kernel<Scene<Flaw>> { body: plain_accesses, resources: RESOURCES }
    pub static TMA: Kernel<Scene<Flaw>> { body: tma_copies, resources: RESOURCES }
}
