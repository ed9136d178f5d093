//! The order in which a bundle takes its terms, and the weight that each of those meets.

use falchion_core::FastDivmod;

use super::{CHUNK, CHUNK_BYTES, Halo};

/// The terms of a bundle. Groups of fewer than 8 channels count as one of 8 here, with zeros among its weights.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Terms {
    pub bundles: u32,
    /// The bundles of such a group, and its chunks in a pixel.
    pub bundles_of_group: FastDivmod,
    pub chunks_of_group: u32,
    /// The chunks of a pixel that one pass takes, which are a *slab*, and the slabs of a group.
    pub slab: FastDivmod,
    pub slabs: FastDivmod,
    /// A pass for each slab of each plane of taps.
    pub passes: FastDivmod,
    /// 1 if a chunk has four channels of two taps along W, and otherwise 0. Then come the slabs along W.
    pub pairing: u32,
    pub columns: FastDivmod,
    /// The chunks of a pass, without the rows that slide, and its steps.
    pub chunks: u32,
    pub steps: FastDivmod,
    pub sliding_rows: FastDivmod,
    /// The channels and the outputs of a true group, and the outputs of all.
    pub channels: u32,
    pub outputs: FastDivmod,
    pub all_outputs: u32,
    /// The lanes among each four that may hold a weight of B, as a power of two.
    pub lane_bits: u32,
}

impl Terms {
    /// The chunk of a pixel at which a `bundle` starts this `slab`.
    #[inline(always)]
    pub fn first_chunk(&self, bundle: u32, slab: u32) -> u32 {
        self.bundles_of_group.divmod(bundle).0 * self.chunks_of_group + slab * self.slab.divisor()
    }

    /// The first tap along W and H of a pass's chunk with this `number`, and its place in the slab.
    #[inline(always)]
    fn chunk(&self, number: u32) -> ([u32; 2], u32) {
        let (rest, place) = self.slab.divmod(number);
        let (h, w) = self.columns.divmod(rest);
        ([w << self.pairing, h], place)
    }
}

/// One product of a bundle.
pub(super) struct Term {
    pub bundle: u32,
    pub pass: u32,
    /// The chunk in the pass, the row of taps that slides, and the element of the chunk.
    pub chunk: u32,
    pub row: u32,
    pub element: u32,
    /// The output in the bundle.
    pub output: u32,
}

/// A weight, if it `is_real`.
pub(super) struct Weight {
    pub output: u32,
    pub tap: [u32; 3],
    /// The channel in the output's group.
    pub channel: u32,
    pub is_real: bool,
}

impl Halo {
    /// The bytes from a window's first chunk to the one with this `number`. One past the last repeats that.
    #[inline(always)]
    pub(super) fn chunk_offset(&self, number: u32) -> u32 {
        let (([w, h], place), patch) =
            (self.terms.chunk(number.min(self.terms.chunks - 1)), &self.patches[0]);
        let axes = &self.geometry.windows.axes;
        w * axes[0].step * patch.pixel_bytes
            + h * axes[1].step * patch.row_bytes
            + place * CHUNK_BYTES
    }

    /// The taps of the class along this `axis`.
    #[inline(always)]
    pub(super) fn taps(&self, axis: usize) -> u32 {
        self.geometry.windows.taps(self.class.short_axes, axis).divisor()
    }

    #[inline(always)]
    pub(super) fn weight<const WIDTH: usize>(
        &self,
        Term { bundle, pass, chunk, row, element, output }: Term,
    ) -> Weight {
        let (terms, output) = (&self.terms, bundle * WIDTH as u32 * CHUNK + output);
        let ((d, slab), ([w, h], place)) = (terms.slabs.divmod(pass), terms.chunk(chunk));
        let channels = CHUNK >> terms.pairing;
        let (w, in_pixel) = (
            w + u32::from(element >= channels),
            (terms.first_chunk(bundle, slab) + place) * CHUNK + (element & (channels - 1)),
        );
        let channel = in_pixel.wrapping_sub(terms.outputs.divmod(output).0 * terms.channels);
        let is_real = (chunk < terms.chunks)
            & (w < self.taps(0))
            & (channel < terms.channels)
            & (output < terms.all_outputs);
        Weight { output, tap: [w, h + row, d], channel, is_real }
    }
}
