//! What the 128 opaque bytes of a tensor map hold on the emulator.

use bytemuck::{Pod, Zeroable};

use crate::fault::FaultKind;
use crate::report::Report;

/// The last word of each kind of map.
const TILED: u64 = u64::from_le_bytes(*b"emulated");
const IM2COL: u64 = u64::from_le_bytes(*b"emu2cols");

/// A tensor of two or three dimensions in global memory, and the box that one copy moves.
///
/// Pairs are (contiguous, strided), in elements.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TensorMap {
    /// The host address of the first element.
    pub address: u64,
    /// The tensor's extent.
    pub extent: [u64; 2],
    /// The bytes from one line of the tensor to the next.
    pub pitch: u64,
    /// The number of planes, which is 1 at rank 2.
    pub planes: u64,
    /// The bytes from one plane to the next.
    pub plane_pitch: u64,
    /// The planes of the box.
    pub box_planes: u64,
    /// The box's extent in a plane.
    pub box_extent: [u32; 2],
    /// The size of an element.
    pub element_bytes: u32,
    /// The span of the swizzle in shared memory: 16 for none, 32, 64 or 128.
    pub swizzle_bytes: u32,
    /// 1 if a load rounds each `f32` to `tf32`, and otherwise 0.
    pub rounds_to_tf32: u32,
    /// The coordinates that a copy must give: 2 or 3.
    pub rank: u32,
}

/// Images in global memory, and the column of their pixels that one copy in im2col mode moves.
///
/// Spatial axes come in the order W, H, D. Those beyond the map's have an extent and a stride of 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Im2colMap {
    /// The host address of the first element.
    pub address: u64,
    /// The bytes from one pixel to the next along each spatial axis, and from one image to the next.
    pub pitches: [u64; 4],
    /// The extent of each spatial axis, and the number of images.
    pub extent: [u32; 4],
    /// The channels of a pixel.
    pub channels: u32,
    /// The number of spatial axes.
    pub axes: u32,
    /// The first position on each axis, and how far the last one may lie past the last pixel.
    pub corners: [[i32; 3]; 2],
    /// The pixels from one position to the next.
    pub strides: [u32; 3],
    /// The channels and the pixels of one copy.
    pub column: [u32; 2],
    /// The size of an element.
    pub element_bytes: u32,
    /// The span of the swizzle in shared memory: 16 for none, 32, 64 or 128.
    pub swizzle_bytes: u32,
    /// 1 if a load rounds each `f32` to `tf32`, and otherwise 0.
    pub rounds_to_tf32: u32,
}

macro_rules! opaque_forms {
    ($($map:ty: $tag:ident, $maker:literal;)*) => {$(
        impl $map {
            /// The map's opaque form.
            pub fn encode(&self) -> [u64; 16] {
                let mut words = [$tag; 16];
                let fields: &[u64] = bytemuck::cast_slice(std::slice::from_ref(self));
                words[..15][..fields.len()].copy_from_slice(fields);
                words
            }

            /// Reads the opaque form, and faults if the emulator did not make it as this kind of map.
            #[track_caller]
            pub fn decode(words: &[u64; 16]) -> Self {
                if words[15] != $tag {
                    let cause = match words[15] {
                        TILED | IM2COL => "the tensor map was made for another mode than the copy's",
                        _ => "the tensor map is blank or was made for another device",
                    };
                    let cure = concat!("make it with `", $maker, "`, on the device that runs the kernel");
                    Report::new(FaultKind::InvalidUse, cause).help(cure).raise();
                }
                bytemuck::pod_read_unaligned(&bytemuck::bytes_of(words)[..size_of::<Self>()])
            }
        }
    )*};
}

opaque_forms! {
    TensorMap: TILED, "TensorMap::new";
    Im2colMap: IM2COL, "TensorMap::im2col";
}
