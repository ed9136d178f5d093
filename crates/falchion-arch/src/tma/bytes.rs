//! TMA copies of a plain run of bytes. Both addresses and the length are multiples of 16.

#[cfg(not(target_arch = "nvptx64"))]
use super::emulated;
use crate::mbarrier::Mbarrier;
use crate::shared::SharedPtr;

/// Starts copying `bytes` into shared memory, which `barrier` counts.
///
/// # Safety
/// They must be global memory that nothing writes meanwhile.
#[inline(always)]
#[track_caller]
#[doc(alias = "cp.async.bulk")]
pub unsafe fn load_bytes(
    destination: SharedPtr<u8>,
    source: *const u8,
    bytes: u32,
    barrier: Mbarrier,
) {
    instruction!(
        ptx = asm!(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
            in(reg32) destination.address(), in(reg64) source, in(reg32) bytes, in(reg32) barrier.address(),
        ),
        emulated = {
            let bytes = emulated::fetch_bytes(source, bytes, destination.address());
            emulator::mbarrier::deliver(barrier.address(), destination.address(), &bytes);
        },
    )
}

/// Starts a [`load_bytes`] into each of these `blocks`, as [`load_multicast`](super::load_multicast) does.
///
/// # Safety
/// As for [`load_bytes`].
#[inline(always)]
#[track_caller]
pub unsafe fn load_bytes_multicast(
    destination: SharedPtr<u8>,
    source: *const u8,
    bytes: u32,
    barrier: Mbarrier,
    blocks: u16,
) {
    instruction!(
        ptx = asm!(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [{}], [{}], {}, [{}], {};",
            in(reg32) destination.address(), in(reg64) source, in(reg32) bytes, in(reg32) barrier.address(),
            in(reg16) blocks,
        ),
        emulated = {
            let bytes = emulated::fetch_bytes(source, bytes, destination.address());
            emulated::multicast(&bytes, destination.address(), barrier.address(), blocks);
        },
    )
}

/// Starts fetching `bytes` into L2, which may come as early as a [`prefetch`](super::prefetch).
///
/// # Safety
/// They must be global memory.
#[inline(always)]
pub unsafe fn prefetch_bytes(source: *const u8, bytes: u32) {
    instruction!(
        ptx = asm!("cp.async.bulk.prefetch.L2.global [{}], {};", in(reg64) source, in(reg32) bytes),
        emulated = _ = (source, bytes),
    )
}
