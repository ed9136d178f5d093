//! TMA copies of a box of a tensor between global and shared memory. Needs sm_90.
//!
//! One thread issues a copy, and the tensor memory accelerator (TMA) does it. A box starts at a
//! (contiguous, strided) coordinate, whose first part is a multiple of 16 bytes. In shared memory it
//! is packed, swizzled as the map says, and aligned to 128 bytes.
//!
//! A map that has planes takes a third coordinate, the plane. [`load_bytes`] needs no map, and [`load_im2col`]
//! walks over the pixels of images.

mod bytes;
#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
mod im2col;

pub use self::bytes::{load_bytes, load_bytes_multicast, prefetch_bytes};
pub use self::im2col::{Column, load_im2col, load_im2col_multicast};
use crate::mbarrier::Mbarrier;
use crate::shared::SharedPtr;

/// TMA's description of a tensor. It must lie in the kernel's parameter struct, and be
/// used there by reference, never copied.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
#[doc(alias = "CUtensorMap")]
pub struct TensorMap([u64; 16]);

static_assertions::assert_eq_size!(TensorMap, [u8; 128]);

impl TensorMap {
    /// Encodes a map for `device`. The default map is blank, and must not be used for a copy.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(
        device: &falchion_runtime::Device,
        tensor: &falchion_runtime::TensorMapBuilder,
    ) -> falchion_runtime::Result<Self> {
        tensor.encode(device).map(Self)
    }

    /// Encodes a map for `device` that only [`load_im2col`] and its multicast take.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn im2col(
        device: &falchion_runtime::Device,
        images: &falchion_runtime::Im2colBuilder,
    ) -> falchion_runtime::Result<Self> {
        images.encode(device).map(Self)
    }

    /// Starts fetching the map, so that the first copy need not wait for it.
    #[inline(always)]
    pub fn prefetch(&self) {
        instruction!(ptx = asm!("prefetch.tensormap [{}];", in(reg64) self), emulated = ())
    }
}

/// A TMA copy of either rank. `$before` and `$after` stand round the tensor in its operands.
#[cfg(target_arch = "nvptx64")]
macro_rules! tma_copy {
    ($before:literal, $map:expr, $at:expr, $after:literal, $($operands:tt)*) => {
        match coordinates($at) {
            [x, y, _] if $at.len() == 2 => asm!(
                concat!("cp.async.bulk.tensor.2d.", $before, " [{map}, {{{x}, {y}}}], ", $after),
                map = in(reg64) $map, x = in(reg32) x, y = in(reg32) y, $($operands)*
            ),
            [x, y, z] => asm!(
                concat!("cp.async.bulk.tensor.3d.", $before, " [{map}, {{{x}, {y}, {z}}}], ", $after),
                map = in(reg64) $map, x = in(reg32) x, y = in(reg32) y, z = in(reg32) z, $($operands)*
            ),
        }
    };
}

/// `at`, in plane 0 if it names none.
#[inline(always)]
fn coordinates<const RANK: usize>(at: [u32; RANK]) -> [u32; 3] {
    const { assert!(RANK == 2 || RANK == 3, "a tensor map has a rank of 2 or 3") };
    [at[0], at[1], if RANK == 3 { at[RANK - 1] } else { 0 }]
}

/// Starts copying a box into shared memory. `barrier` counts its bytes, zeros past the edge included.
///
/// `RANK` must be the map's: 3 if it has planes, and otherwise 2.
#[inline(always)]
#[track_caller]
#[doc(alias("cp.async.bulk.tensor", "tma_load"))]
pub fn load<T, const RANK: usize>(
    destination: SharedPtr<T>,
    map: &TensorMap,
    at: [u32; RANK],
    barrier: Mbarrier,
) {
    instruction!(
        ptx = tma_copy!(
            "shared::cluster.global.mbarrier::complete_tx::bytes [{destination}],", map, at, "[{barrier}];",
            destination = in(reg32) destination.address(),
            barrier = in(reg32) barrier.address(),
        ),
        emulated = {
            let bytes = emulated::fetch(map, at, destination.address());
            emulator::mbarrier::deliver(barrier.address(), destination.address(), &bytes);
        },
    )
}

/// Starts a [`load`] into every block of the cluster whose rank's bit is set in `blocks`. Each gets the box at
/// the same place, and counts it on its own barrier.
#[inline(always)]
#[track_caller]
#[doc(alias = "tma_load_multicast")]
pub fn load_multicast<T, const RANK: usize>(
    destination: SharedPtr<T>,
    map: &TensorMap,
    at: [u32; RANK],
    barrier: Mbarrier,
    blocks: u16,
) {
    instruction!(
        ptx = tma_copy!(
            "shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [{destination}],",
            map, at, "[{barrier}], {blocks};",
            destination = in(reg32) destination.address(),
            barrier = in(reg32) barrier.address(),
            blocks = in(reg16) blocks,
        ),
        emulated = {
            let bytes = emulated::fetch(map, at, destination.address());
            emulated::multicast(&bytes, destination.address(), barrier.address(), blocks);
        },
    )
}

/// Starts fetching a box of a map with planes into L2.
///
/// L2 is where all blocks' writes meet, so this cannot make a later load stale. A kernel may do it
/// before it has [waited for the previous one](crate::dependent::wait_for_previous).
#[inline(always)]
pub fn prefetch(map: &TensorMap, [x, y, z]: [u32; 3]) {
    instruction!(
        ptx = asm!(
            "cp.async.bulk.prefetch.tensor.3d.L2.global [{}, {{{}, {}, {}}}];",
            in(reg64) map, in(reg32) x, in(reg32) y, in(reg32) z,
        ),
        emulated = _ = (map, x, y, z),
    )
}

/// Starts copying a box out of shared memory, as part of this thread's open group of stores.
///
/// Threads that wrote the box must have called [`fence_for_async`](crate::shared::fence_for_async).
///
/// The hardware clips the box in units of 16 bytes. If the tensor's lines are no multiple of that,
/// the box also **overwrites what follows each line**, up to the next multiple. Unlike a load's, the
/// coordinates must not be negative as `i32`.
#[inline(always)]
#[track_caller]
#[doc(alias = "tma_store")]
pub fn store<T, const RANK: usize>(map: &TensorMap, at: [u32; RANK], source: SharedPtr<T>) {
    instruction!(
        ptx = tma_copy!(
            "global.shared::cta.bulk_group", map, at, "[{source}];",
            source = in(reg32) source.address(),
        ),
        emulated = emulated::store(map, at, source.address()),
    )
}

/// Closes this thread's open group of stores.
#[inline(always)]
#[doc(alias = "cp.async.bulk.commit_group")]
pub fn commit_stores() {
    instruction!(
        ptx = asm!("cp.async.bulk.commit_group;"),
        emulated = emulator::queue::Queue::TmaStores.commit(),
    )
}

/// Waits until all but this thread's newest `PENDING` groups of stores have read their shared memory.
#[inline(always)]
#[track_caller]
#[doc(alias = "cp.async.bulk.wait_group")]
pub fn wait_for_stores_to_read<const PENDING: u32>() {
    instruction!(
        ptx = asm!("cp.async.bulk.wait_group.read {};", const PENDING),
        emulated = emulator::queue::Queue::TmaStores.wait(PENDING),
    )
}
