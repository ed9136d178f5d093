//! Where the terms of a convolution lie, as its kernels see them.

use bytemuck::Zeroable;
use falchion_core::{FastDivmod, GemmCoord};
use falchion_epilogue::fusion::Parameter;
use falchion_epilogue::internal::Outputs;
use falchion_gemm::{Arguments, Extents};

use crate::result::Placement;

/// All that a convolution's kernel knows of its operands. The host makes it, and it is the arguments of each launch.
///
/// Every pass reads *windows* of an image, one for each *position*. The data gradient with a stride of u has u *classes* on
/// each axis: the pixels of dx that are u apart. A class gets only some of the taps, and its windows of dy have a stride of 1. So
/// no zeros are multiplied. The product has a batch for each class of each group, and those with the most taps come first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Geometry {
    pub(crate) image: Image,
    /// The filter, or for the weight gradient dy.
    pub(crate) other: Other,
    pub(crate) result: Placement,
    pub(crate) windows: Windows,
}

// SAFETY: it is `#[repr(C)]`, and only this crate makes one, of memory that it has claimed for the launch.
unsafe impl Parameter for Geometry {
    const OUTPUTS: Option<Outputs> = Some(Outputs::NONE);
}

impl Arguments for Geometry {
    fn extents(&self, _: GemmCoord, _: &mut Extents<'_>) {}
}

/// The image that is read in windows: x, or for the data gradient dy. Its channels are contiguous.
///
/// Arrays are for W, H, D and the images, and pitches count elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Image {
    pub start: *const u8,
    pub extent: [u32; 4],
    pub pitches: [usize; 4],
    /// The channels that may be read, and where each group's start after the last one's.
    pub channels: u32,
    pub group_pitch: u32,
}

/// The operand that is a matrix for each tap of each group. Pitches count elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Other {
    pub start: *const u8,
    /// The result's channels in one group, and the elements from one to the next.
    pub outputs: u32,
    pub output_pitch: usize,
    /// The terms of one tap, and the elements from one to the next.
    pub terms: u32,
    pub term_pitch: usize,
    pub taps: u32,
    pub tap_pitch: usize,
    pub group_pitch: usize,
}

/// The windows of all classes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Windows {
    /// W, H and D.
    pub axes: [Axis; 3],
    /// The number of those that the problem has.
    pub rank: u32,
    pub groups: FastDivmod,
    /// The terms that a tap takes in the product: a group's channels, padded as the kernel needs.
    pub channels: FastDivmod,
    /// The class with the most taps, which without a stride is the only one.
    pub first_class: Class,
}

/// A spatial axis. Numbers that may be negative wrap.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Axis {
    pub positions: FastDivmod,
    /// The image's pixels from one position to the next, and from one of a class's taps to the next.
    pub stride: u32,
    pub step: u32,
    /// The first pixel of any class's first window.
    pub lower: u32,

    pub classes: FastDivmod,
    /// The filter's taps from one of a class's to the next. Classes from this number on have no taps.
    pub period: FastDivmod,
    /// The taps of the first `long` classes, and of the others.
    pub taps: [FastDivmod; 2],
    pub long: u32,
    /// Tap r falls on the class's pixel `first_pixel - (r * dilation + shift) / classes`.
    pub first_pixel: u32,
    pub dilation: u32,
    pub shift: u32,

    /// 1 if the taps run backwards through the filter, as those of the data gradient do, and otherwise 0.
    pub reversal: u32,
    /// How the number of a tap among all of the filter's grows with one step of the filter, and with one of a class.
    pub tap_pitch: u32,
    pub tap_step: u32,
}

/// One class of one group.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
pub struct Class {
    pub(crate) group: u32,
    /// A bit for each axis on which the class is not one of the [long](Axis::long) ones, and its taps in all.
    pub(crate) short_axes: u32,
    pub(crate) all_taps: u32,
    /// The number of the first tap among all of the filter's.
    pub(crate) first_tap: u32,
    /// Where that tap lies for the first position.
    pub(crate) first_pixel: [u32; 3],
    /// The class's first pixel of the result.
    pub(crate) residue: [u32; 3],
}

impl Windows {
    /// The class and the group of the product's `batch`.
    #[inline(always)]
    pub fn class(&self, batch: u32) -> Class {
        let (number, group) = self.groups.divmod(batch);
        Class { group, ..self.numbered_class(number) }
    }

    /// The class with this `number`, of the first group.
    #[inline(always)]
    pub fn numbered_class(&self, mut number: u32) -> Class {
        let mut class = Class { all_taps: 1, ..Class::zeroed() };
        for (index, axis) in self.axes.iter().enumerate() {
            let own;
            (number, own) = axis.classes.divmod(number);
            let (gap, lowest) = axis.period.divmod(own);
            class.short_axes |= u32::from(lowest >= axis.long) << index;
            let taps = self.taps(class.short_axes, index);
            let (back, residue) = axis.classes.divmod(lowest * axis.dilation + axis.shift + gap);
            let skipped = axis.reversal * taps.divisor().saturating_sub(1);
            class.residue[index] = residue;
            class.all_taps *= if gap == 0 { taps.divisor() } else { 0 };
            class.first_pixel[index] = axis.first_pixel.wrapping_sub(back + skipped * axis.step);
            let tap = lowest + skipped * axis.period.divisor();
            class.first_tap = class.first_tap.wrapping_add(tap.wrapping_mul(axis.tap_pitch));
        }
        class
    }

    /// The class of the weight gradient's `batch`, which has all taps.
    #[inline(always)]
    pub fn whole_class(&self, batch: u32) -> Class {
        Class { group: batch, short_axes: 0, ..self.first_class }
    }

    /// The taps along this `axis` of a class with these [`short_axes`](Class::short_axes).
    #[inline(always)]
    pub fn taps(&self, short_axes: u32, axis: usize) -> FastDivmod {
        // A choice between two parameters becomes a choice between their addresses, which cost registers and a load.
        let [long, short]: [[u32; 3]; 2] = bytemuck::cast(self.axes[axis].taps);
        let is_short = short_axes >> axis & 1;
        let word = |at: usize| long[at].wrapping_add(short[at].wrapping_sub(long[at]) * is_short);
        bytemuck::cast([word(0), word(1), word(2)])
    }

    /// The terms of a `class`.
    #[inline(always)]
    pub fn terms(&self, class: &Class) -> u32 {
        class.all_taps * self.channels.divisor()
    }

    /// The tap along each axis, and the channel, that make this `term` of a class with these `short_axes`.
    #[inline(always)]
    pub fn tap(&self, short_axes: u32, term: u32) -> ([u32; 3], u32) {
        let (tap, channel) = self.channels.divmod(term);
        let (rest, w) = self.taps(short_axes, 0).divmod(tap);
        let (d, h) = self.taps(short_axes, 1).divmod(rest);
        ([w, h, d], channel)
    }

    /// The number of a class's `tap` among all of the filter's, where its `first` has this one.
    #[inline(always)]
    pub fn filter_tap(&self, first: u32, tap: [u32; 3]) -> u32 {
        let step = |axis: usize| tap[axis].wrapping_mul(self.axes[axis].tap_step);
        first.wrapping_add(step(0)).wrapping_add(step(1)).wrapping_add(step(2))
    }

    /// Where a class's `tap` lies on this `axis` for the first position.
    #[inline(always)]
    pub fn reach(&self, class: &Class, axis: usize, tap: u32) -> u32 {
        class.first_pixel[axis].wrapping_add(tap.wrapping_mul(self.axes[axis].step))
    }

    /// The position with this `number` along W, H and D, and its image.
    #[inline(always)]
    pub fn position(&self, number: u32) -> [u32; 4] {
        let (rest, w) = self.axes[0].positions.divmod(number);
        let (rest, h) = self.axes[1].positions.divmod(rest);
        let (image, d) = self.axes[2].positions.divmod(rest);
        [w, h, d, image]
    }
}

/// The elements from the start of a tensor with these `pitches` to a pixel, whose coordinates may be negative.
#[inline(always)]
pub(crate) fn offset([w, h, d, image]: [u32; 4], pitches: &[usize; 4]) -> usize {
    let along = |at: u32, axis: usize| pitches[axis].wrapping_mul(at.cast_signed() as usize);
    along(w, 0).wrapping_add(along(h, 1)).wrapping_add(along(d, 2)).wrapping_add(along(image, 3))
}

/// Whether a pixel lies inside this `extent`.
#[inline(always)]
pub(crate) fn contains(extent: &[u32; 4], [w, h, d, image]: [u32; 4]) -> bool {
    (w < extent[0]) & (h < extent[1]) & (d < extent[2]) & (image < extent[3])
}
