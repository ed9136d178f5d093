//! Describing a tensor to Hopper's TMA.

use crate::device::Device;
use crate::error::{Error, Result};

/// A tensor of two or three dimensions in global memory, and the box of it that one TMA copy moves.
///
/// Pairs are (contiguous, strided), in elements. Outside the tensor a load gives zeros. A store
/// does nothing there, except that it fills each line up to a multiple of 16 bytes.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(alias("TMA", "cuTensorMapEncodeTiled"))]
pub struct TensorMapBuilder {
    pub(crate) address: u64,
    pub(crate) element_bytes: u32,
    pub(crate) extent: [u64; 2],
    pub(crate) pitch: u64,
    pub(crate) rank: u32,
    pub(crate) planes: u64,
    pub(crate) plane_pitch: u64,
    pub(crate) box_extent: [u32; 2],
    pub(crate) box_planes: u32,
    pub(crate) swizzle_bytes: u32,
    pub(crate) rounds_to_tf32: bool,
}

impl TensorMapBuilder {
    /// The alignment in bytes of a tensor's address and of the distance between its lines and planes.
    pub const ALIGNMENT: usize = 16;

    /// The tensor at `pointer` whose lines start `ld` elements apart, copied without a swizzle.
    pub fn new<T>(pointer: *const T, extent: [usize; 2], ld: usize, box_extent: [u32; 2]) -> Self {
        Self {
            address: pointer as u64,
            element_bytes: size_of::<T>() as u32,
            extent: extent.map(|side| side as u64),
            pitch: (ld as u64).saturating_mul(size_of::<T>() as u64),
            rank: 2,
            planes: 1,
            plane_pitch: 0,
            box_extent,
            box_planes: 1,
            swizzle_bytes: 16,
            rounds_to_tf32: false,
        }
    }

    /// Adds a third dimension: `count` such tensors that start `stride` elements apart. Copies then
    /// take three coordinates, even if `count` is 1.
    ///
    /// The stride is a multiple of 16 bytes. It may be less than the distance between lines, or 0.
    #[doc(alias = "planes")]
    pub fn slices(self, count: usize, stride: usize) -> Self {
        let plane_pitch = (stride as u64).saturating_mul(self.element_bytes.into());
        Self { rank: 3, planes: count as u64, plane_pitch, ..self }
    }

    /// Makes the box so many planes deep, which follow each other in shared memory. The default is 1.
    pub fn box_planes(self, box_planes: u32) -> Self {
        Self { box_planes, ..self }
    }

    /// Swizzles the box in shared memory over a span of 32, 64 or 128 bytes, or 16 for no swizzle.
    pub fn swizzle_bytes(self, swizzle_bytes: u32) -> Self {
        Self { swizzle_bytes, ..self }
    }

    /// Makes loads round each element, an `f32`, to the nearest `tf32`, with ties to even.
    /// Without this the tensor cores truncate it. Stores are unchanged.
    pub fn round_to_tf32(self) -> Self {
        Self { rounds_to_tf32: true, ..self }
    }

    /// Checks TMA's rules, and returns the map in the device's opaque form.
    #[doc(hidden)]
    pub fn encode(&self, device: &Device) -> Result<[u64; 16]> {
        let Self { address, element_bytes, extent, pitch, box_extent, swizzle_bytes, .. } = *self;
        let line = u64::from(box_extent[0]) * u64::from(element_bytes);
        let rules = [
            (device.capability() >= 90, "a GPU of compute capability 9.0 or more"),
            ([1, 2, 4, 8].contains(&element_bytes), "elements of 1, 2, 4 or 8 bytes"),
            (!self.rounds_to_tf32 || element_bytes == 4, "elements of 4 bytes to round to tf32"),
            (address % 16 == 0, "an address that is a multiple of 16 bytes"),
            (
                pitch % 16 == 0 && pitch < 1 << 40,
                "a pitch that is a multiple of 16 bytes below 2^40",
            ),
            (extent.iter().all(|side| (1..=1 << 32).contains(side)), "extents from 1 to 2^32"),
            ((1..=1 << 32).contains(&self.planes), "from 1 to 2^32 planes"),
            (
                self.plane_pitch.is_multiple_of(16) && self.plane_pitch < 1 << 40,
                "a plane stride that is a multiple of 16 bytes below 2^40",
            ),
            (box_extent.iter().all(|side| (1..=256).contains(side)), "box sides from 1 to 256"),
            (
                self.box_planes == 1 || self.rank == 3 && (1..=256).contains(&self.box_planes),
                "a box of 1 to 256 planes, and of 1 unless it has planes",
            ),
            (line % 16 == 0, "box lines that are a multiple of 16 bytes"),
            ([16, 32, 64, 128].contains(&swizzle_bytes), "a swizzle of 16, 32, 64 or 128 bytes"),
            (
                swizzle_bytes == 16 || line == swizzle_bytes.into(),
                "box lines as long as the swizzle",
            ),
        ];
        match rules.iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => {
                Err(Error::InvalidTensorMap(format!("a tensor map needs {rule}: {self:?}")))
            }
            None => device.0.encode_tensor_map(self),
        }
    }
}
