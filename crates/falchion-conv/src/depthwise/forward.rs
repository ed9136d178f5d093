//! The forward pass and the data gradient of a depthwise convolution.

use falchion_arch::thread;
use falchion_core::Array;
use falchion_core::typenum::U16;
use falchion_epilogue::format::Format;

use super::strip::{Pair, Row};
use super::{Depthwise, DepthwiseElement, MOST_TAPS, STRIP};
use crate::Geometry;
use crate::geometry::Class;

/// The sums of a strip, pixel after pixel.
type Sums = Array<f32, U16>;

/// The weights of one row of taps.
type Weights = [Pair; MOST_TAPS as usize];

impl<T: DepthwiseElement, F: Format<T, f32>> Depthwise<T, F> {
    /// Computes the calling thread's strip.
    #[inline(always)]
    pub(super) fn pixels<const TAPS: u32, const STRIDE: u32>(&self) {
        let (shares, Geometry { windows, other, .. }) = (&self.shares, &self.geometry);
        let (rest, lane) = shares.lanes.divmod(thread::index_1d());
        let (rest, row) = shares.rows.divmod(rest);
        let (rest, strip) = shares.strips.divmod(rest);
        let (rest, chunk) = shares.chunks.divmod(rest);
        let (rest, class) = shares.kinds.divmod(rest);
        let (image, plane) = windows.axes[2].positions.divmod(rest);
        let pair = chunk * shares.lanes.divisor() + lane;
        if pair >= shares.pairs {
            return;
        }
        let (class, position) = (windows.class(class), [strip * STRIP, row, plane, image]);
        let has_taps = (class.all_taps > 0) & (other.taps > 0);
        let taps = if has_taps {
            [0, 1, 2].map(|axis| windows.taps(class.short_axes, axis).divisor())
        } else {
            [0; 3]
        };
        let along = |axis: usize, tap| {
            (position[axis] * windows.axes[axis].stride)
                .wrapping_add(windows.reach(&class, axis, tap))
        };

        let mut sums = Sums::ZERO;
        for d in 0..taps[2] {
            for w in (0..taps[0] / TAPS).map(|run| run * TAPS) {
                for h in 0..taps[1] {
                    let row = self.load_row::<TAPS, STRIDE>(
                        [along(0, w), along(1, h), along(2, d), image],
                        2 * pair,
                    );
                    add_row(
                        &mut sums,
                        &row,
                        &self.load_weights(&class, [w, h, d], TAPS, 2 * pair, true),
                    );
                }
            }
        }
        let (first, apart) = (windows.pixel(&class, position), windows.axes[0].classes.divisor());
        self.geometry.result.pixels(first, (0, apart), 2 * pair).finish::<2, _>(self.op, sums, 0);
    }

    /// The weights of a class's `count` taps from this one on along W, if it `has` those.
    #[inline(always)]
    pub(super) fn load_weights(
        &self,
        class: &Class,
        [w, h, d]: [u32; 3],
        count: u32,
        channel: u32,
        has: bool,
    ) -> Weights {
        let (Geometry { windows, other: filter, .. }, mut weights) =
            (&self.geometry, Weights::default());
        let start = filter.start.cast::<T>().wrapping_add(channel as usize);
        for place in 0..count {
            let tap = windows.filter_tap(class.first_tap, [w + place, h, d]);
            let address = start.wrapping_add(filter.tap_pitch.wrapping_mul(tap as usize));
            // SAFETY: the host has given each tap a line of aligned pairs.
            weights[place as usize] = unsafe { Self::load_pair(address, has) };
        }
        weights
    }
}

#[inline(always)]
fn add_row<const TAPS: u32, const STRIDE: u32>(
    sums: &mut Sums,
    row: &Row<TAPS, STRIDE>,
    weights: &Weights,
) {
    for pixel in 0..STRIP {
        let mut sum: Pair = sums.part(2 * pixel as usize);
        for tap in 0..TAPS {
            sum = row.get(pixel, tap).fma(weights[tap as usize], sum);
        }
        sums.set_part(2 * pixel as usize, sum);
    }
}
