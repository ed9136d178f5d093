//! The output maps of a convolution, for a result that is no matrix of the product's shape.

use falchion_core::MatrixCoord;
use falchion_epilogue::{OutputMap, Spot};

use crate::geometry::{Class, Windows, contains, offset};

/// C and the result. Pairs are for those two, arrays of four for W, H, D and the images, and pitches count elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Placement {
    pub starts: [*mut u8; 2],
    pub extent: [u32; 4],
    pub pitches: [[usize; 4]; 2],
    pub channel_pitches: [usize; 2],
    /// The channels of one group.
    pub channels: u32,
    /// As [`OutputMap::run`].
    pub run: u32,
}

impl Placement {
    /// Where a `channel` of a `pixel` lies, among those of the group that starts at channel `first`.
    #[inline(always)]
    pub fn spots<T>(&self, pixel: [u32; 4], first: u32, channel: u32) -> [Spot<T>; 2] {
        let inside =
            if contains(&self.extent, pixel) { self.channels.saturating_sub(channel) } else { 0 };
        let spot = |side: usize| {
            let (line, stride) = (offset(pixel, &self.pitches[side]), self.channel_pitches[side]);
            let start = self.starts[side].cast::<T>().wrapping_add(line);
            Spot {
                start: start.wrapping_add(stride.wrapping_mul((first + channel) as usize)),
                stride,
                inside,
            }
        };
        [spot(0), spot(1)]
    }
}

impl Windows {
    /// The pixel of the result that a `class` has at this `position`.
    #[inline(always)]
    pub(crate) fn pixel(&self, class: &Class, position: [u32; 4]) -> [u32; 4] {
        let along = |axis: usize| {
            position[axis]
                .wrapping_mul(self.axes[axis].classes.divisor())
                .wrapping_add(class.residue[axis])
        };
        [along(0), along(1), along(2), position[3]]
    }
}

/// The map of the forward pass and the data gradient, whose rows are pixels, or else of the weight gradient, whose columns are
/// padded taps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ResultMap<const IS_WEIGHT_GRADIENT: bool> {
    result: Placement,
    windows: Windows,
    /// The rows of the weight gradient in one group.
    outputs: u32,
}

// SAFETY: the host vouches for the placement, and each place in the product is another element of the result.
unsafe impl<T, const IS_WEIGHT_GRADIENT: bool> OutputMap<T> for ResultMap<IS_WEIGHT_GRADIENT> {
    #[inline(always)]
    fn batch_of_vectors(&self, batch: u32) -> u32 {
        self.windows.groups.divmod(batch).1
    }

    #[inline(always)]
    fn run(&self) -> u32 {
        self.result.run
    }

    #[inline(always)]
    fn spots(&self, batch: u32, at: MatrixCoord) -> [Spot<T>; 2] {
        let Self { result, windows, outputs } = self;
        if IS_WEIGHT_GRADIENT {
            let ([w, h, d], channel) = windows.tap(0, at.column);
            return result.spots([w, h, d, batch * outputs + at.row], 0, channel);
        }
        let (number, group) = windows.groups.divmod(batch);
        let pixel = windows.pixel(&windows.numbered_class(number), windows.position(at.row));
        result.spots(pixel, group * result.channels, at.column)
    }
}

// SAFETY: only this crate's tables name it, for kernels whose parts take the geometry.
#[cfg(not(target_arch = "nvptx64"))]
unsafe impl<const IS_WEIGHT_GRADIENT: bool> falchion_gemm::internal::BindMap
    for ResultMap<IS_WEIGHT_GRADIENT>
{
    type Arguments = crate::Geometry;

    fn bind(&crate::Geometry { result, windows, other, .. }: &crate::Geometry) -> Self {
        Self { result, windows, outputs: other.outputs }
    }
}
