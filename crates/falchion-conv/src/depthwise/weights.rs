//! The weight gradient of a depthwise convolution: partial sums over slices of the pixels, and then their sum in a fixed order.

use falchion_arch::short::THREADS;
use falchion_arch::{global, shared, thread, warp};
use falchion_core::Array;
use falchion_epilogue::format::Format;

use super::strip::Pair;
use super::{Depthwise, DepthwiseElement, STRIP};
use crate::Geometry;

const WARPS: u32 = THREADS / warp::THREADS;
/// The partial sums that a thread has in flight.
const DEPTH: u32 = 16;

impl<T: DepthwiseElement, F: Format<T, f32>> Depthwise<T, F> {
    /// Sums the calling thread's run of taps over its slice of the strips.
    #[inline(always)]
    pub(super) fn partial_weights<const TAPS: u32, const STRIDE: u32>(&self) {
        let (shares, Geometry { windows, other: dy, .. }) = (&self.shares, &self.geometry);
        let (rest, lane) = shares.lanes.divmod(thread::index_1d());
        let (rest, run) = shares.kinds.divmod(rest);
        let (slice, chunk) = shares.chunks.divmod(rest);
        let (pair, class) = (chunk * shares.lanes.divisor() + lane, &windows.first_class);
        if pair >= shares.pairs {
            return;
        }
        let (tap, _) = windows.tap(0, run * TAPS * windows.channels.divisor());
        let (width, mut sums) = (windows.axes[0].positions.divisor(), [Pair::ZERO; 7]);
        for number in slice * shares.slice..((slice + 1) * shares.slice).min(shares.all_strips) {
            let (line, strip) = shares.strips.divmod(number);
            let first = line * width + strip * STRIP;
            let (position, inside) = (windows.position(first), width - strip * STRIP);
            let along = |axis: usize| {
                (position[axis] * windows.axes[axis].stride)
                    .wrapping_add(windows.reach(class, axis, tap[axis]))
            };
            let row = self
                .load_row::<TAPS, STRIDE>([along(0), along(1), along(2), position[3]], 2 * pair);
            let (start, mut gradients) = (
                dy.start.cast::<T>().wrapping_add(2 * pair as usize),
                [Pair::ZERO; STRIP as usize],
            );
            for (pixel, gradient) in (0..).zip(&mut gradients) {
                let address =
                    start.wrapping_add(dy.term_pitch.wrapping_mul((first + pixel) as usize));
                // SAFETY: the host has given each pixel of dy a line of aligned pairs.
                *gradient = unsafe { Self::load_pair(address, pixel < inside) };
            }
            // A window past the last may hold a NaN that no tap of the result meets.
            let has = |pixel: u32| thread::opaque(pixel) < inside;
            for pixel in 0..STRIP {
                if has(pixel) {
                    for tap in 0..TAPS {
                        let sum = &mut sums[tap as usize];
                        *sum = row.get(pixel, tap).fma(gradients[pixel as usize], *sum);
                    }
                }
            }
        }
        for tap in 0..TAPS {
            let sum = sums[tap as usize];
            // SAFETY: each partial sum is one thread's.
            unsafe {
                global::store(self.partial(slice, run * TAPS + tap, pair), [sum.get(0), sum.get(1)])
            };
        }
    }

    /// Adds the slices of one tap of a pair of channels for each lane. The block's warps share them out.
    #[inline(always)]
    pub(super) fn add_slices(&self) {
        let (shares, windows) = (&self.shares, &self.geometry.windows);
        let (tap, chunk) = shares.chunks.divmod(thread::block_idx_x());
        let pair = chunk * shares.lanes.divisor() + warp::lane_id();
        let is_inside = (warp::lane_id() < shares.lanes.divisor()) & (pair < shares.pairs);
        let (mut first, mut sum) = (warp::index(), [0.0; 2]);
        while first < shares.slices {
            for slice in (0..DEPTH).map(|step| first + step * WARPS) {
                // SAFETY: the previous launch wrote each partial sum.
                let part = unsafe {
                    global::load_or_zero(
                        self.partial(slice, tap, pair),
                        is_inside & (slice < shares.slices),
                    )
                };
                sum = [sum[0] + part[0], sum[1] + part[1]];
            }
            first += DEPTH * WARPS;
        }
        let own = shared::base::<[f32; 2]>().offset(thread::thread_idx_x());
        own.store(sum);
        thread::sync_threads();
        if is_inside & (warp::index() == 0) {
            for part in (1..WARPS).map(|other| own.offset(other * warp::THREADS).load()) {
                sum = [sum[0] + part[0], sum[1] + part[1]];
            }
            let ([w, h, d], _) = windows.tap(0, tap * windows.channels.divisor());
            let sums: Pair = Array::from_fn(|index| sum[index]);
            self.geometry
                .result
                .pixels([w, h, d, 0], (0, 1), 2 * pair)
                .finish::<2, _>(self.op, sums, 0);
        }
    }

    #[inline(always)]
    pub(super) fn partial(&self, slice: u32, tap: u32, pair: u32) -> *mut [f32; 2] {
        let line =
            slice as usize * self.geometry.windows.first_class.all_taps as usize + tap as usize;
        self.partials.wrapping_add(line * self.shares.pairs as usize + pair as usize)
    }
}
