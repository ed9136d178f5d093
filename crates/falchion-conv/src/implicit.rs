//! The parts that the geometry itself is: the operands of a synchronous mainloop, and the domain of the classes.

use core::ops::Range;

use falchion_arch::wgmma::Major;
use falchion_threadblock::mainloop::{ImplicitOperands, WarpConfig};
use falchion_threadblock::scheduler::{Patch, TileDomain};
use falchion_threadblock::{TileA, TileB};
use falchion_warp::OperandTile;

use crate::Geometry;
use crate::geometry::{Class, contains, offset};

/// Each class sums over its own taps alone.
impl TileDomain for Geometry {
    #[inline(always)]
    fn terms(&self, patch: Patch) -> Option<Range<u32>> {
        Some(0..self.windows.terms(&self.windows.class(patch.batch)))
    }
}

// SAFETY: the host aligns both operands, pads their channels to whole accesses, and vouches for them.
/// A row-major A and a column-major B are the windows and the filter. The other orders are dy and the windows, for the weight
/// gradient.
unsafe impl ImplicitOperands for Geometry {
    type Batch = Class;

    #[inline(always)]
    fn batch<C: WarpConfig>(&self, batch: u32) -> Class {
        match const { is_weight_gradient::<C>() } {
            true => self.windows.whole_class(batch),
            false => self.windows.class(batch),
        }
    }

    #[inline(always)]
    fn terms<C: WarpConfig>(&self, class: &Class) -> u32 {
        if const { is_weight_gradient::<C>() } {
            self.other.terms
        } else {
            self.windows.terms(class)
        }
    }

    #[inline(always)]
    fn a<C: WarpConfig>(&self, class: &Class, row: u32, k: u32) -> (*const u8, bool) {
        match const { is_weight_gradient::<C>() } {
            true => self.in_other::<C>(class, [row, k, 0], [1, self.other.term_pitch]),
            false => self.in_image::<C>(class, row, k),
        }
    }

    #[inline(always)]
    fn b<C: WarpConfig>(&self, class: &Class, column: u32, k: u32) -> (*const u8, bool) {
        if const { is_weight_gradient::<C>() } {
            return self.in_image::<C>(class, k, column);
        }
        let (tap, channel) = self.windows.tap(class.short_axes, k);
        let at = [column, channel, self.windows.filter_tap(class.first_tap, tap)];
        self.in_other::<C>(class, at, [self.other.output_pitch, 1])
    }
}

impl Geometry {
    /// The address of a `term` of the window at this `position`, and whether that is inside the image.
    #[inline(always)]
    fn in_image<C: WarpConfig>(
        &self,
        class: &Class,
        position: u32,
        term: u32,
    ) -> (*const u8, bool) {
        let (Self { image, windows, .. }, axes) = (self, &self.windows.axes);
        let ([w, h, d, number], (tap, channel)) =
            (windows.position(position), windows.tap(class.short_axes, term));
        // The two parts of the offset stay apart, since one of them is the same for all k-tiles.
        let corner = [w * axes[0].stride, h * axes[1].stride, d * axes[2].stride, number];
        let reach = |axis: usize| windows.reach(class, axis, tap[axis]);
        let reach = [reach(0), reach(1), reach(2), 0];
        let channel = (class.group * image.group_pitch + channel) as usize;
        let window = image.start.wrapping_add(bytes::<C>(offset(corner, &image.pitches)));
        let address =
            window.wrapping_add(bytes::<C>(offset(reach, &image.pitches).wrapping_add(channel)));
        let along = |axis: usize| corner[axis].wrapping_add(reach[axis]);
        (address, contains(&image.extent, [along(0), along(1), along(2), number]))
    }

    /// The address of an output's term of a tap in the other operand, and whether there is such an output.
    #[inline(always)]
    fn in_other<C: WarpConfig>(
        &self,
        class: &Class,
        [output, term, tap]: [u32; 3],
        pitches: [usize; 2],
    ) -> (*const u8, bool) {
        let (other, times) =
            (&self.other, |count: u32, pitch: usize| pitch.wrapping_mul(count as usize));
        let line = times(class.group, other.group_pitch).wrapping_add(times(output, pitches[0]));
        let within = times(tap, other.tap_pitch).wrapping_add(times(term, pitches[1]));
        (
            other.start.wrapping_add(bytes::<C>(line)).wrapping_add(bytes::<C>(within)),
            output < other.outputs,
        )
    }
}

const fn is_weight_gradient<C: WarpConfig>() -> bool {
    let orders = [<TileA<C> as OperandTile>::Major::IS_K, <TileB<C> as OperandTile>::Major::IS_K];
    assert!(
        orders[0] == orders[1],
        "a convolution has `layouts: (RowMajor, ColumnMajor)`, or the reverse for its weight gradient"
    );
    !orders[0]
}

#[inline(always)]
fn bytes<C: WarpConfig>(elements: usize) -> usize {
    elements.wrapping_mul(size_of::<<TileA<C> as OperandTile>::Element>())
}
