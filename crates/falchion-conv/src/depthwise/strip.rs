//! One thread's pair of channels in some neighbouring pixels.

use falchion_arch::global;
use falchion_core::Array;
use falchion_core::typenum::U2;
use falchion_epilogue::format::Format;

use super::{Depthwise, DepthwiseElement, STRIP};
use crate::geometry::{contains, offset};

/// Two channels of a pixel or of a tap.
pub(super) type Pair = Array<f32, U2>;

/// The pixels that a row of the windows of a strip has at most.
const SPAN: usize = 21;

/// One row of the windows of a strip, for `TAPS` neighbouring taps. A `STRIDE` of 0 stands for any.
pub(super) struct Row<const TAPS: u32, const STRIDE: u32>([Pair; SPAN]);

impl<const TAPS: u32, const STRIDE: u32> Row<TAPS, STRIDE> {
    /// The places from one window to the next.
    const APART: u32 = if STRIDE == 0 { 1 } else { STRIDE };

    /// The pixel on which a `tap` of the strip's window with this `number` falls.
    #[inline(always)]
    pub fn get(&self, number: u32, tap: u32) -> Pair {
        self.0[(number * Self::APART + tap) as usize]
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> Depthwise<T, F> {
    /// The two elements at `address`, or zeros unless they are inside.
    ///
    /// # Safety
    /// If they are inside, they must be global memory, and aligned together.
    #[inline(always)]
    pub(super) unsafe fn load_pair(address: *const T, is_inside: bool) -> Pair {
        // SAFETY: the conditions are the same.
        let [first, second] = unsafe { global::load_or_zero(address.cast::<[T; 2]>(), is_inside) };
        F::to_scalars(Array::from_fn(|index| [first, second][index]))
    }

    /// The row that starts at this pixel of the image, from this `channel` on.
    #[inline(always)]
    pub(super) fn load_row<const TAPS: u32, const STRIDE: u32>(
        &self,
        [w, h, d, number]: [u32; 4],
        channel: u32,
    ) -> Row<TAPS, STRIDE> {
        let (image, mut row) = (&self.geometry.image, Row([Array::ZERO; SPAN]));
        let apart = if STRIDE == 0 { self.geometry.windows.axes[0].stride } else { 1 };
        let first = offset([w, h, d, number], &image.pitches).wrapping_add(channel as usize);
        let (first, pitch) = (
            image.start.cast::<T>().wrapping_add(first),
            image.pitches[0].wrapping_mul(apart as usize),
        );
        for place in 0..(STRIP - 1) * Row::<TAPS, STRIDE>::APART + TAPS {
            let is_inside = contains(&image.extent, [w.wrapping_add(place * apart), h, d, number]);
            // SAFETY: the host has aligned the image's pairs, and only those inside it are read.
            row.0[place as usize] = unsafe {
                Self::load_pair(first.wrapping_add(pitch.wrapping_mul(place as usize)), is_inside)
            };
        }
        row
    }
}
