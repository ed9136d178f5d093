//! Faults in a ring of stages that `cp.async` fills and `ldmatrix` reads.

use falchion_arch::mma::{F16F32M16N8K8, Mma, S8M8N8K16, U8M8N8K16};
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{Arch, Resources, async_copy, global, kernel, matrix, thread, tma, warp};

use self::Flaw::*;
use super::{BOX_BYTES, Scene};

const THREADS: u32 = 64;
const STAGES: u32 = 3;
const K_TILES: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NoCommit,
    NoWait,
    ShallowWait,
    OneThreadWaits,
    NoBarrierAfterWait,
    BarrierBeforeWait,
    RefillBeforeBarrier,
    NoDrain,
    OwnReadBeforeWait,
    CopiedTwice,
    NoProxyFence,
    FenceBeforeWait,
    MisalignedSource,
    MisalignedUnreadSource,
    MisalignedDestination,
    SourcePastTheEnd,
    SourceLongerThanCopy,
    MisalignedRow,
    IdleRowOutside,
    SplitLoad,
    SplitProduct,
}

fn slot(k_tile: u32, thread: u32) -> SharedPtr<[u32; 4]> {
    shared::base().offset(k_tile % STAGES * THREADS + thread)
}

fn fill(scene: &Scene<Flaw>, k_tile: u32) {
    let me = thread::thread_idx_x();
    let source = scene.buffer.wrapping_add(16 * me as usize);
    // SAFETY: the emulator checks the source.
    unsafe { async_copy::copy(slot(k_tile, me), source.cast()) }; // @copy
    if !scene.has(NoCommit) {
        async_copy::commit();
    }
}

/// Each warp multiplies what the other one has copied.
fn mainloop(scene: &Scene<Flaw>) {
    let (me, mut accumulators) = (thread::thread_idx_x(), [0.0; 4]);
    (0..STAGES - 1).for_each(|k_tile| fill(scene, k_tile));
    for k_tile in 0..K_TILES {
        if scene.has(BarrierBeforeWait) {
            thread::sync_threads();
        }
        match scene.flaw {
            Some(NoWait) => {}
            Some(OneThreadWaits) if me != 0 => {}
            Some(ShallowWait) => async_copy::wait::<2>(), // @shallow
            _ => async_copy::wait::<1>(),                 // @wait
        }
        if scene.has(RefillBeforeBarrier) {
            fill(scene, k_tile + STAGES - 1);
        }
        if !scene.has(NoBarrierAfterWait) && !scene.has(BarrierBeforeWait) {
            thread::sync_threads();
        }
        if !scene.has(RefillBeforeBarrier) {
            fill(scene, k_tile + STAGES - 1);
        }
        let [a0, a1, b, _] = matrix::load(slot(k_tile, me ^ 32)); // @read
        accumulators = F16F32M16N8K8::multiply_add([a0, a1], [b], accumulators);
        if scene.has(NoBarrierAfterWait) {
            // This protects the refill, so that only the read is left to race.
            thread::sync_threads();
        }
    }
    if !scene.has(NoDrain) {
        async_copy::wait::<0>();
    }
    // SAFETY: each thread writes its own place, past the bytes that are copied.
    unsafe {
        global::store(scene.buffer.cast::<[f32; 4]>().add((THREADS + me) as usize), accumulators)
    };
}

/// One copy for each thread, which goes on to a TMA store.
fn single_copy(scene: &Scene<Flaw>) {
    let (me, end) = (thread::thread_idx_x(), 4 * BOX_BYTES as usize);
    let (offset, length) = match scene.flaw {
        Some(MisalignedSource) => (8, 16),
        Some(MisalignedUnreadSource) => (8, 0),
        Some(SourcePastTheEnd) => (end, 1),
        Some(SourceLongerThanCopy) => (0, 17),
        _ if me == 0 => (end, 0),
        _ => (end - 16, 16),
    };
    let destination = slot(0, me).byte_offset(if scene.has(MisalignedDestination) { 8 } else { 0 });
    for _ in 0..if scene.has(CopiedTwice) { 2 } else { 1 } {
        let source = scene.buffer.wrapping_add(offset);
        // SAFETY: the emulator checks the source.
        unsafe { async_copy::copy_prefix(destination, source.cast(), length) }; // @single
    }
    async_copy::commit();
    match scene.flaw {
        Some(OwnReadBeforeWait) => _ = destination.load(), // @own
        Some(FenceBeforeWait) => shared::fence_for_async(),
        _ => {}
    }
    async_copy::wait::<0>();
    // A thread needs no barrier for its own copy.
    assert_eq!(destination.load(), [0; 4]);
    if !scene.has(NoProxyFence) && !scene.has(FenceBeforeWait) {
        shared::fence_for_async();
    }
    thread::sync_threads();
    if me == 0 {
        tma::store(&scene.map, [0, 0], slot(0, 0)); // @store
        tma::commit_stores();
        tma::wait_for_stores_to_read::<0>();
    }
}

/// One matrix, whose idle lanes point at bytes that the other warp writes.
fn single_load(scene: &Scene<Flaw>) {
    // Every instance of this has the same site.
    fn product<I: Mma<RegistersA = [u32; 1], RegistersB = [u32; 1], RegistersC = [i32; 2]>>() {
        I::multiply_add([0], [0], [0; 2]); // @product
    }

    let me = thread::thread_idx_x();
    slot(0, me).store([0; 4]);
    warp::sync();
    let row = match scene.flaw {
        Some(MisalignedRow) => slot(0, me).byte_offset(8),
        Some(IdleRowOutside) if me == 31 => slot(0, STAGES * THREADS),
        _ if me % 32 < 8 => slot(0, me),
        _ => slot(0, me ^ 32),
    };
    match scene.flaw {
        Some(SplitLoad) if me < 16 => _ = matrix::load_transposed::<1>(row), // @transposed
        _ => assert_eq!(matrix::load(row), [0]),                             // @row
    }
    match scene.flaw {
        Some(SplitProduct) if me < 16 => product::<U8M8N8K16>(),
        _ => product::<S8M8N8K16>(),
    }
}

const RESOURCES: Resources =
    Resources::new(Arch::Sm90a, THREADS).with_shared_bytes(16 * STAGES * THREADS);

kernel! {
    pub static MAINLOOP: Kernel<Scene<Flaw>> { body: mainloop, resources: RESOURCES }
    pub static SINGLE_COPY: Kernel<Scene<Flaw>> { body: single_copy, resources: RESOURCES }
    pub static SINGLE_LOAD: Kernel<Scene<Flaw>> { body: single_load, resources: RESOURCES }
}
