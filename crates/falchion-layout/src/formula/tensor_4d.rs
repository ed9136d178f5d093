//! The four-dimensional layouts.

use falchion_core::Tensor4DCoord;

use super::{span, step, unstep};
use crate::ValidityError;
use crate::attempt::attempt;
use crate::validity::{Expected, require};

/// The order of the axes in memory, slowest first.
#[derive(Clone, Copy, Debug)]
enum Order {
    Nhwc,
    Nchw,
    Chwn,
}

/// Four axes in some order, with groups of `interleave` channels inside the fastest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tensor4D {
    order: Order,
    interleave: u32,
}

impl Tensor4D {
    pub const fn nhwc() -> Result<Self, ValidityError> {
        Self::new(Order::Nhwc, 1)
    }

    pub const fn nchw(interleave: u32) -> Result<Self, ValidityError> {
        Self::new(Order::Nchw, interleave)
    }

    pub const fn chwn(interleave: u32) -> Result<Self, ValidityError> {
        Self::new(Order::Chwn, interleave)
    }

    const fn new(order: Order, interleave: u32) -> Result<Self, ValidityError> {
        attempt!(require(interleave as u64, Expected::AtLeast(1), "the interleave must not be 0"));
        Ok(Self { order, interleave })
    }

    #[inline(always)]
    pub const fn offset(self, stride: [u64; 3], coord: Tensor4DCoord) -> u64 {
        let [fastest, first, second, third] = self.fastest_first(coord, coord.c / self.interleave);
        let run = step(fastest, self.interleave as u64, (coord.c % self.interleave) as u64);
        step(third, stride[2], step(second, stride[1], step(first, stride[0], run)))
    }

    #[inline(always)]
    pub const fn inverse(self, stride: [u64; 3], offset: u64) -> Tensor4DCoord {
        let (third, rest) = unstep(offset, stride[2]);
        let (second, rest) = unstep(rest, stride[1]);
        let (first, rest) = unstep(rest, stride[0]);
        let (fastest, in_group) = unstep(rest, self.interleave as u64);
        let (n, h, w, group) = match self.order {
            Order::Nhwc => (third, second, first, fastest),
            Order::Nchw => (third, first, fastest, second),
            Order::Chwn => (fastest, second, first, third),
        };
        Tensor4DCoord::new(n, h, w, step(group, self.interleave as u64, in_group) as u32)
    }

    #[inline(always)]
    pub const fn packed(self, extent: Tensor4DCoord) -> [u64; 3] {
        let [fastest, first, second, _] = self.counts(extent);
        let run = span(fastest, self.interleave as u64);
        [run, span(first, run), span(second, span(first, run))]
    }

    #[inline(always)]
    pub const fn capacity(self, stride: [u64; 3], extent: Tensor4DCoord) -> u64 {
        span(self.counts(extent)[3], stride[2])
    }

    pub const fn check(self, stride: [u64; 3], extent: Tensor4DCoord) -> Result<(), ValidityError> {
        let [fastest, first, second, _] = self.counts(extent);
        attempt!(require(
            stride[0],
            Expected::AtLeast(span(fastest, self.interleave as u64)),
            "the first stride must be at least its packed value"
        ));
        attempt!(require(
            stride[1],
            Expected::AtLeast(span(first, stride[0])),
            "the second stride must be at least the first times the extent that it steps along"
        ));
        require(
            stride[2],
            Expected::AtLeast(span(second, stride[1])),
            "the third stride must be at least the second times the extent that it steps along",
        )
    }

    #[inline(always)]
    const fn counts(self, extent: Tensor4DCoord) -> [u32; 4] {
        self.fastest_first(extent, extent.c.div_ceil(self.interleave))
    }

    /// The components in memory order, with the channel replaced by its `group`.
    #[inline(always)]
    const fn fastest_first(self, coord: Tensor4DCoord, group: u32) -> [u32; 4] {
        let Tensor4DCoord { n, h, w, .. } = coord;
        match self.order {
            Order::Nhwc => [group, w, h, n],
            Order::Nchw => [w, h, group, n],
            Order::Chwn => [n, w, h, group],
        }
    }
}
