//! Working out a shape's windows and classes, and the im2col map that walks over them.

use bytemuck::Zeroable;
use falchion_core::FastDivmod;
use falchion_runtime::{Im2colAxis, Im2colBuilder};
use falchion_warp::SwizzledTile;

use super::shape::{Pass, Shape, Window};
use super::tensor::{Dim, Tensor};
use crate::geometry::{Axis, Class, Geometry, Windows};
use crate::result::Placement;

pub(super) fn divisor(number: usize) -> FastDivmod {
    FastDivmod::new(number as u32)
}

impl Shape {
    /// The windows, for so many `groups` in which each tap takes so many `channels`.
    pub(super) fn windows(&self, groups: usize, channels: usize) -> Windows {
        let mut windows = Windows {
            axes: [0, 1, 2].map(|axis| self.axis(axis)),
            rank: self.rank as u32,
            groups: divisor(groups),
            channels: divisor(channels),
            first_class: Class::zeroed(),
        };
        windows.first_class = windows.numbered_class(0);
        windows
    }

    fn axis(&self, axis: usize) -> Axis {
        let (Window { stride, dilation, before }, taps) =
            (self.windows[axis], self.w.pixels[axis].extent);
        let tap_pitch = self.w.pixels[..axis].iter().map(|dim| dim.extent as u32).product();
        let (positions, lower) = (self.y.pixels[axis].extent, (before as u32).wrapping_neg());
        let forward = Axis {
            positions: divisor(positions),
            stride: if positions > 1 { stride as u32 } else { 1 },
            step: dilation as u32,
            lower,
            classes: divisor(1),
            period: divisor(1),
            taps: [divisor(taps); 2],
            long: 1,
            first_pixel: lower,
            dilation: 0,
            shift: 0,
            reversal: 0,
            tap_pitch,
            tap_step: tap_pitch,
        };
        if self.pass != Pass::DataGradient {
            return forward;
        }
        // Pixel h of dx takes pixel (h + before - r * dilation) / stride of dy, for each tap r that makes the division exact.
        let (mut common, mut rest) = (stride, dilation);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let (period, first_pixel) = (stride / common, before.div_ceil(stride));
        let (most, shift) = (taps.div_ceil(period), first_pixel * stride - before);
        Axis {
            positions: divisor(self.x.pixels[axis].extent.div_ceil(stride)),
            stride: 1,
            step: (dilation / common) as u32,
            lower: first_pixel.wrapping_sub(((taps - 1) * dilation + shift) / stride) as u32,
            classes: divisor(stride),
            period: divisor(period),
            taps: [divisor(most), divisor(most - 1)],
            long: (taps - (most - 1) * period) as u32,
            first_pixel: first_pixel as u32,
            dilation: dilation as u32,
            shift: shift as u32,
            reversal: 1,
            tap_pitch,
            tap_step: tap_pitch.wrapping_mul(period as u32).wrapping_neg(),
        }
    }

    /// The placement of C and of the result, as `view` makes images of those, with so many `groups` of channels.
    pub(super) fn placement(&self, groups: usize, view: impl Fn(Tensor) -> Tensor) -> Placement {
        let both = [self.c.unwrap_or(self.result()), self.result()].map(view);
        let channels = both[1].channels.extent / groups;
        let has_runs = |&run: &usize| {
            let is_whole = |it: &Tensor| it.channels.stride == 1 && it.is_aligned(&it.pixels, run);
            channels.is_multiple_of(run) && both.iter().all(is_whole)
        };
        Placement {
            starts: both.map(|it| it.address as _),
            extent: both[1].pixels.map(|dim| dim.extent as u32),
            pitches: both.map(|it| it.pixels.map(|dim| dim.stride)),
            channel_pitches: both.map(|it| it.channels.stride),
            channels: channels as u32,
            run: [16, 8, 4, 2].into_iter().find(has_runs).unwrap_or(1) as u32,
        }
    }
}

impl Geometry {
    /// Adds the positions along W that a kernel needs which [slides](crate::sliding) over so many `taps`, if it can do that.
    pub(super) fn make_room_to_slide(&mut self, taps: u32) -> Option<()> {
        let are_whole = self.windows.axes.iter().all(|axis| axis.classes.divisor() == 1);
        let axis = &mut self.windows.axes[0];
        (are_whole && (axis.stride, axis.step, axis.taps[0].divisor()) == (1, 1, taps))
            .then_some(())?;
        // The zeros before the next line can stand for those after this one.
        let (results, before) =
            (i64::from(axis.positions.divisor()), -i64::from(axis.lower.cast_signed()));
        let reach = results + i64::from(taps) - 1;
        let positions =
            (reach - before).max(i64::from(self.image.extent[0]) + before).clamp(results, reach);
        axis.positions = FastDivmod::new(i32::try_from(positions).ok()? as u32);
        (self.positions() <= i32::MAX as usize).then_some(())
    }

    /// The positions in all images.
    pub(super) fn positions(&self) -> usize {
        let along = self.windows.axes.iter().map(|axis| axis.positions.divisor() as usize);
        along.fold(self.image.extent[3] as usize, usize::saturating_mul)
    }

    /// The map of the image, whose elements are `T`, for copies of this `column`.
    pub(crate) fn im2col_map<T>(&self, column: [u32; 2]) -> Im2colBuilder {
        let Self { image, windows, .. } = self;
        let axes = [0, 1, 2].map(|index| {
            let (Axis { positions, stride, lower, .. }, extent) =
                (windows.axes[index], image.extent[index]);
            let lower = i64::from(lower.cast_signed());
            let last = lower + (i64::from(positions.divisor()) - 1) * i64::from(stride);
            let Dim { extent, stride: pitch } = Dim::new(extent as usize, image.pitches[index]);
            Im2colAxis { extent, pitch, lower, upper: last + 1 - extent as i64, stride }
        });
        let (axes, images) =
            (&axes[..windows.rank as usize], [image.extent[3] as usize, image.pitches[3]]);
        Im2colBuilder::new(image.start.cast::<T>(), image.channels as usize, axes, images, column)
            .swizzle_bytes(SwizzledTile::LINE_BYTES)
    }

    /// Whether TMA's im2col mode can read the windows, whose elements have so many `bytes`.
    pub(super) fn suits_tma(&self, bytes: usize) -> bool {
        let column = [SwizzledTile::LINE_BYTES / bytes as u32, 1];
        let map = match bytes {
            1 => self.im2col_map::<u8>(column),
            2 => self.im2col_map::<u16>(column),
            _ => self.im2col_map::<u32>(column),
        };
        // The furthest tap is the last one, or where they run backwards the filter's first.
        let furthest = |axis: &Axis| match axis.reversal {
            0 => (axis.taps[0].divisor() - 1) * axis.step,
            _ => axis.first_pixel.wrapping_sub(axis.lower),
        };
        let bits = Im2colBuilder::bits(self.windows.rank as usize);
        map.flaw().is_none() && self.windows.axes.iter().all(|axis| furthest(axis) >> bits == 0)
    }
}
