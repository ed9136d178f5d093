//! Convolutions with few channels in a group, on `mma.sync`: stems, narrow groups, depthwise filters and few outputs.
//!
//! An implicit GEMM would fetch each pixel once for each tap, for very few multiplications. Here a block brings a *patch* of the
//! image into shared memory once, with the halo that its windows need, and `ldmatrix` gathers the windows from there.
//!
//! A warp works on a *tile* of [`ROWS`] by [`COLUMNS`] positions, for a *bundle* of 8 or 16 outputs. Its terms come in *chunks*
//! of 8 channels of one tap, and a *step* takes two chunks. Where the filter's rows are adjacent, they [slide](SLIDE) down the
//! tile, so that each row of the patch is loaded once for all of them. A *pass* has as many chunks as the patch holds.

mod forward;
mod patch;
mod terms;
mod weights;

use falchion_arch::mma::{F16F32M16N8K16, Mma};
use falchion_arch::sibling::OrSibling;
use falchion_core::{FastDivmod, f16};
use falchion_epilogue::LinearLayer;
use falchion_epilogue::format::Siblings;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use self::forward::{has_one_pass, staged_bytes};
pub(crate) use self::patch::Patch;
pub(crate) use self::terms::Terms;
use crate::Geometry;
use crate::geometry::Class;

falchion_arch::constants! {
    /// The rows of taps that slide down a tile, and the stride along H. With one row, any stride and dilation do.
    pub const SLIDE: [u32; 2] = [[3, 1], [1, 0], [2, 1], [5, 1], [7, 1], [3, 2], [5, 2], [7, 2]];
    /// Whether the image has at most four channels, which threads gather from wherever they lie.
    pub const IS_GATHERED: bool = [false, true];
    /// What the launch computes.
    pub const LAUNCH: Launch = [Launch::Pixels, Launch::Fragments, Launch::PartialWeights, Launch::Weights];
}

/// The positions of a tile along H.
pub const ROWS: u32 = 8;
/// Those along W.
pub const COLUMNS: u32 = 16;
/// The warps of a block.
pub const WARPS: u32 = falchion_arch::short::THREADS / falchion_arch::warp::THREADS;
/// The channels of a chunk, and the outputs of one instruction.
pub const CHUNK: u32 = 8;
/// The bytes of a chunk, as they are read at once.
type Chunk = [u32; 4];
pub const CHUNK_BYTES: u32 = size_of::<Chunk>() as u32;

/// A launch of the halo kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// The forward pass, or one class of the data gradient.
    Pixels,
    /// The filter as the fragments that those read.
    Fragments,
    /// The weight gradient of each slice of the pixels.
    PartialWeights,
    /// The sum of those.
    Weights,
}

/// A convolution of `f16` or `bf16`. The image of its geometry has one group, and its filter has any strides.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Halo {
    pub(crate) geometry: Geometry,
    pub(crate) class: Class,
    pub(crate) op: LinearLayer<f16, f32, false, Siblings>,
    pub(crate) terms: Terms,
    pub(crate) blocks: Blocks,
    /// The image's patch, and for the weight gradient that of dy.
    pub(crate) patches: [Patch; 2],
    /// The elements from one of the image's channels to the next.
    pub(crate) channel_pitch: usize,
    /// The fragments, or the partial sums.
    pub(crate) workspace: *mut u8,
}

/// How blocks and warps share the work.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Blocks {
    /// The bundles of a block, and the blocks that cover all bundles.
    pub bundles: FastDivmod,
    pub parts: FastDivmod,
    /// The tiles of a patch along W, and in all.
    pub tiles_across: FastDivmod,
    pub tiles: u32,
    /// The patches of a plane along W and H, and those of all images.
    pub patches: [FastDivmod; 2],
    pub all_patches: u32,
    /// For the weight gradient: the pairs of a step and a bundle that a block takes, the blocks that cover those of a pass, the
    /// teams of a warp for each pair, and the slices of the patches.
    pub jobs: FastDivmod,
    pub rounds: FastDivmod,
    pub teams: u32,
    pub slices: FastDivmod,
}

/// Calls `$self.$body::<TAPS, STRIDE, WIDTH>()` with the running kernel's [`SLIDE`].
macro_rules! with_slide {
    ($self:ident . $body:ident::<$width:ident>) => {
        match SLIDE.get() {
            [2, 1] => $self.$body::<2, 1, $width>(),
            [3, 1] => $self.$body::<3, 1, $width>(),
            [5, 1] => $self.$body::<5, 1, $width>(),
            [7, 1] => $self.$body::<7, 1, $width>(),
            [3, 2] => $self.$body::<3, 2, $width>(),
            [5, 2] => $self.$body::<5, 2, $width>(),
            [7, 2] => $self.$body::<7, 2, $width>(),
            _ => $self.$body::<1, 1, $width>(),
        }
    };
}

impl Halo {
    /// The body of the kernel with `WIDTH` instructions across a bundle.
    #[inline(always)]
    pub fn main<const WIDTH: usize>(&self) {
        match LAUNCH.get() {
            Launch::Pixels => self.pixels::<WIDTH>(),
            Launch::Fragments => self.fragments::<WIDTH>(),
            Launch::PartialWeights => with_slide!(self.partial_weights::<WIDTH>),
            Launch::Weights => self.add_slices(),
        }
    }

    /// The first position of the patch with this `number`, and its image.
    #[inline(always)]
    fn corner(&self, number: u32) -> [u32; 4] {
        let (Blocks { tiles_across, tiles, patches, .. }, planes) =
            (self.blocks, self.geometry.windows.axes[2].positions);
        let (rest, w) = patches[0].divmod(number);
        let (rest, h) = patches[1].divmod(rest);
        let (image, d) = planes.divmod(rest);
        [w * tiles_across.divisor() * COLUMNS, h * tiles_across.divmod(tiles).0 * ROWS, d, image]
    }

    /// Where the tile with this `number` starts in its patch, along W and H.
    #[inline(always)]
    fn tile(&self, number: u32) -> [u32; 2] {
        let (down, across) = self.blocks.tiles_across.divmod(number);
        [across * COLUMNS, down * ROWS]
    }
}

/// The blocks that the registers of an SM hold, with one and with two instructions across a bundle.
pub const RESIDENT_BLOCKS: [u32; 2] = [3, 2];

#[inline(always)]
fn multiply_add(a: Chunk, b: [u32; 2], sums: &mut [f32; 4]) {
    *sums = OrSibling::<F16F32M16N8K16>::multiply_add(a, b, *sums);
}

/// The row of a tile whose window has this row of taps on this `line` of the patch, if there is one.
#[inline(always)]
fn row_with<const STRIDE: usize>(tap: usize, line: usize) -> Option<usize> {
    let apart = line.wrapping_sub(tap);
    (apart.is_multiple_of(STRIDE) && apart / STRIDE < ROWS as usize).then_some(apart / STRIDE)
}

/// Repeats a block for each line that the windows of a tile may have. The compiler would leave so long a loop rolled.
macro_rules! for_each_line {
    ($line:ident < $count:expr => $body:block) => {
        for_each_line!(@ $line, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
    };
    (@ $line:ident, $count:expr, $body:block, $($number:literal)*) => {$(
        if const { $number < $count } {
            let $line: usize = $number;
            $body
        }
    )*};
}
use {for_each_line, with_slide};
