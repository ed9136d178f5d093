//! Describing images to Hopper's TMA, for its im2col mode.

use crate::device::Device;
use crate::error::{Error, Result};

/// Images with one to three spatial axes and contiguous channels, and the *column* of pixels that one TMA copy moves.
///
/// A copy starts at a *position*, and walks on along W, then H, then D, and then from image to image. It reads each pixel at
/// the copy's offsets from its position, and makes it one line of shared memory. Outside the images it gives zeros.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(alias = "cuTensorMapEncodeIm2col")]
pub struct Im2colBuilder {
    pub(crate) address: u64,
    pub(crate) element_bytes: u32,
    pub(crate) channels: u64,
    pub(crate) images: u64,
    pub(crate) image_pitch: u64,
    /// The first `rank` of these count.
    pub(crate) axes: [Im2colAxis; 3],
    pub(crate) rank: usize,
    pub(crate) column: [u32; 2],
    pub(crate) swizzle_bytes: u32,
    pub(crate) rounds_to_tf32: bool,
}

/// A spatial axis of images. Its positions are `lower`, `lower + stride` and so on, up to `extent - 1 + upper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Im2colAxis {
    /// The pixels along the axis.
    pub extent: usize,
    /// The elements from one to the next.
    pub pitch: usize,
    /// The first position.
    pub lower: i64,
    /// How far the positions may go on past the last pixel.
    pub upper: i64,
    /// The pixels from one position to the next.
    pub stride: u32,
}

impl Im2colAxis {
    const NONE: Self = Self { extent: 1, pitch: 0, lower: 0, upper: 0, stride: 1 };
}

impl Im2colBuilder {
    /// So many `images` at `pointer` that start `image_pitch` elements apart, with these `axes` from W on. A `column` is so many
    /// channels of so many pixels, and is copied without a swizzle.
    pub fn new<T>(
        pointer: *const T,
        channels: usize,
        axes: &[Im2colAxis],
        [images, image_pitch]: [usize; 2],
        column: [u32; 2],
    ) -> Self {
        Self {
            address: pointer as u64,
            element_bytes: size_of::<T>() as u32,
            channels: channels as u64,
            images: images as u64,
            image_pitch: image_pitch as u64,
            axes: [0, 1, 2].map(|index| axes.get(index).copied().unwrap_or(Im2colAxis::NONE)),
            rank: axes.len(),
            column,
            swizzle_bytes: 16,
            rounds_to_tf32: false,
        }
    }

    /// As [`TensorMapBuilder::swizzle_bytes`](crate::TensorMapBuilder::swizzle_bytes).
    pub fn swizzle_bytes(self, swizzle_bytes: u32) -> Self {
        Self { swizzle_bytes, ..self }
    }

    /// As [`TensorMapBuilder::round_to_tf32`](crate::TensorMapBuilder::round_to_tf32).
    pub fn round_to_tf32(self) -> Self {
        Self { rounds_to_tf32: true, ..self }
    }

    /// The bits that each corner and each offset has, with so many spatial `axes`. Corners are signed, and offsets are not.
    pub const fn bits(axes: usize) -> u32 {
        16 / if axes > 1 { axes as u32 } else { 1 }
    }

    /// The first of TMA's rules that the map breaks, as what it needs.
    pub fn flaw(&self) -> Option<&'static str> {
        let Self { element_bytes, column: [channels, pixels], swizzle_bytes, axes, .. } = *self;
        let (line, corner) =
            (u64::from(channels) * u64::from(element_bytes), (1 << Self::bits(self.rank)) / 2);
        let mut extents =
            axes.iter().map(|it| it.extent as u64).chain([self.channels, self.images]);
        let mut corners = axes.iter().flat_map(|it| [it.lower, it.upper]);
        let has_position = |it: &Im2colAxis| (it.extent as i64).saturating_add(it.upper) > it.lower;
        let rules = [
            ((1..=3).contains(&self.rank), "one to three spatial axes"),
            ([1, 2, 4, 8].contains(&element_bytes), "elements of 1, 2, 4 or 8 bytes"),
            (!self.rounds_to_tf32 || element_bytes == 4, "elements of 4 bytes to round to tf32"),
            (self.address.is_multiple_of(16), "an address that is a multiple of 16 bytes"),
            (
                self.pitches().iter().all(|&pitch| pitch % 16 == 0 && pitch < 1 << 40),
                "pitches that are multiples of 16 bytes below 2^40",
            ),
            (extents.all(|extent| (1..=1 << 31).contains(&extent)), "extents from 1 to 2^31"),
            (
                corners.all(|it| (-corner..corner).contains(&it)),
                "corners of 16, 8 or 5 bits for one, two or three spatial axes",
            ),
            (axes.iter().all(has_position), "a position between the corners of each axis"),
            (axes.iter().all(|it| (1..=8).contains(&it.stride)), "strides from 1 to 8"),
            (
                (1..=256).contains(&channels) && (1..=1024).contains(&pixels),
                "a column of 1 to 256 channels and 1 to 1024 pixels",
            ),
            (line % 16 == 0, "lines that are a multiple of 16 bytes"),
            ([16, 32, 64, 128].contains(&swizzle_bytes), "a swizzle of 16, 32, 64 or 128 bytes"),
            (swizzle_bytes == 16 || line == swizzle_bytes.into(), "lines as long as the swizzle"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }

    /// Checks TMA's rules, and returns the map in the device's opaque form.
    #[doc(hidden)]
    pub fn encode(&self, device: &Device) -> Result<[u64; 16]> {
        let too_old =
            (device.capability() < 90).then_some("a GPU of compute capability 9.0 or more");
        match too_old.or(self.flaw()) {
            Some(rule) => {
                Err(Error::InvalidTensorMap(format!("an im2col map needs {rule}: {self:?}")))
            }
            None => device.0.encode_im2col_map(self),
        }
    }

    /// The bytes from one pixel to the next along W, H and D, and from one image to the next.
    pub(crate) fn pitches(&self) -> [u64; 4] {
        let [w, h, d] = self.axes.map(|axis| axis.pitch as u64);
        [w, h, d, self.image_pitch].map(|pitch| pitch.saturating_mul(self.element_bytes.into()))
    }

    /// The lower and the upper corner.
    pub(crate) fn corners(&self) -> [[i32; 3]; 2] {
        [self.axes.map(|axis| axis.lower as i32), self.axes.map(|axis| axis.upper as i32)]
    }
}
