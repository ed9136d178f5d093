//! TMA loads of a column of pixels, through a map from [`TensorMap::im2col`].

use super::TensorMap;
#[cfg(not(target_arch = "nvptx64"))]
use super::emulated;
use crate::mbarrier::Mbarrier;
use crate::shared::SharedPtr;

/// Where a load in im2col mode starts. Spatial axes come in the order W, H, D, and those beyond the map's are ignored.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column {
    /// The map's number of spatial axes.
    pub axes: u32,
    /// The first channel, at a multiple of 16 bytes.
    pub channel: u32,
    /// The first pixel's position, which lies between the map's corners.
    pub position: [i32; 3],
    /// The first pixel's image, which may be past the last.
    pub image: u32,
    /// How far each pixel lies from its position. One, two or three axes have 16, 8 or 5 bits for this.
    pub offsets: [u16; 3],
}

/// A load of any rank. `$modifiers` follow the instruction's name, and `$last` its offsets.
#[cfg(target_arch = "nvptx64")]
macro_rules! im2col {
    ($modifiers:literal, $last:literal, $at:expr, $($operands:tt)*) => {{
        let Column { axes, channel, position: [w, h, d], image, offsets: [x, y, z] } = $at;
        match axes {
            1 => im2col!(@ "3d" $modifiers "{w}" "{x}" $last channel image,
                w = in(reg32) w, x = in(reg16) x, $($operands)*),
            2 => im2col!(@ "4d" $modifiers "{w}, {h}" "{x}, {y}" $last channel image,
                w = in(reg32) w, h = in(reg32) h, x = in(reg16) x, y = in(reg16) y, $($operands)*),
            _ => im2col!(@ "5d" $modifiers "{w}, {h}, {d}" "{x}, {y}, {z}" $last channel image,
                w = in(reg32) w, h = in(reg32) h, d = in(reg32) d,
                x = in(reg16) x, y = in(reg16) y, z = in(reg16) z, $($operands)*),
        }
    }};
    (@ $rank:literal $modifiers:literal $position:literal $offsets:literal $last:literal
        $channel:ident $image:ident, $($operands:tt)*
    ) => {
        asm!(
            concat!(
                "cp.async.bulk.tensor.", $rank, ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes", $modifiers,
                " [{destination}], [{map}, {{{c}, ", $position, ", {n}}}], [{barrier}], {{", $offsets, "}}", $last, ";"
            ),
            c = in(reg32) $channel, n = in(reg32) $image, $($operands)*
        )
    };
}

/// Starts copying a column into shared memory, a line for each pixel. `barrier` counts its bytes, zeros included.
#[inline(always)]
#[track_caller]
#[doc(alias = "SM90_TMA_LOAD_IM2COL")]
pub fn load_im2col<T>(destination: SharedPtr<T>, map: &TensorMap, at: Column, barrier: Mbarrier) {
    instruction!(
        ptx = im2col!(
            "", "", at,
            destination = in(reg32) destination.address(), map = in(reg64) map, barrier = in(reg32) barrier.address(),
        ),
        emulated = {
            let bytes = emulated::fetch_column(map, at, destination.address());
            emulator::mbarrier::deliver(barrier.address(), destination.address(), &bytes);
        },
    )
}

/// Starts a [`load_im2col`] into each of these `blocks`, as [`load_multicast`](super::load_multicast) does.
#[inline(always)]
#[track_caller]
pub fn load_im2col_multicast<T>(
    destination: SharedPtr<T>,
    map: &TensorMap,
    at: Column,
    barrier: Mbarrier,
    blocks: u16,
) {
    instruction!(
        ptx = im2col!(
            ".multicast::cluster", ", {blocks}", at,
            destination = in(reg32) destination.address(), map = in(reg64) map, barrier = in(reg32) barrier.address(),
            blocks = in(reg16) blocks,
        ),
        emulated = {
            let bytes = emulated::fetch_column(map, at, destination.address());
            emulated::multicast(&bytes, destination.address(), barrier.address(), blocks);
        },
    )
}
