//! Loading a filter's k-tiles where it lies, tap by tap.

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::thread;
use falchion_arch::wgmma::Input;
use falchion_threadblock::load::{Origin, StageLoad};
use falchion_warp::{OperandTile, SharedOperand};

use super::Sharers;
use crate::geometry::Windows;

/// Loads the tiles `T` of a filter as B, beside an [`Im2col`](crate::Im2col) as A.
///
/// Each tap is a plane of the tensor map. So a k-tile that passes the last channel gets zeros, and not the next tap. A
/// row-major B is the filter as the data gradient reads it.
#[repr(C)]
pub struct Filter<T: OperandTile<Element: Input>, S: Sharers> {
    taps: S::Tma<T>,
    pub(crate) windows: Windows,
    /// Where each group starts after the last, along N and along K.
    group_steps: [u32; 2],
}

/// The next k-tile of a filter.
#[derive(Debug)]
pub struct Cursor {
    /// Where the group's first channel of the class's first tap lies in the tensor map.
    first: Origin,
    short_axes: u32,
    pub(crate) term: u32,
}

impl<T: OperandTile<Element: Input>, S: Sharers> Filter<T, S> {
    /// Where the k-tile `at` a cursor lies in the tensor map.
    #[inline(always)]
    fn in_filter(&self, at: &Cursor) -> Origin {
        // The producer has too few registers for the compiler to keep the class's divisors in them.
        let ((tap, channel), mut origin) =
            (self.windows.tap(thread::opaque(at.short_axes), at.term), at.first);
        (origin.batch, origin.k) = (self.windows.filter_tap(origin.batch, tap), origin.k + channel);
        origin
    }
}

impl<T: OperandTile<Element: Input>, S: Sharers> StageLoad for Filter<T, S> {
    type View = SharedOperand<T>;
    type Cursor = Cursor;

    const STAGE_BYTES: u32 = S::Tma::<T>::STAGE_BYTES;
    const THREADS: u32 = 1;
    const SHARERS: u32 = S::U32;

    #[inline(always)]
    fn seek(&self, origin: Origin) -> Self::Cursor {
        let (class, mut first) = (self.windows.class(origin.batch), origin);
        first.batch = class.first_tap;
        (first.mn, first.k) =
            (origin.mn + class.group * self.group_steps[0], class.group * self.group_steps[1]);
        Cursor { first, short_axes: class.short_axes, term: origin.k }
    }

    #[inline(always)]
    fn expected_bytes(&self, at: &Self::Cursor) -> u32 {
        self.taps.expected_bytes(&at.first)
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, at: &mut Self::Cursor, to: SharedPtr<u8>, full: Mbarrier) {
        self.taps.issue(&mut self.in_filter(at), to, full);
        at.term += T::K;
    }

    #[inline(always)]
    fn prefetch_maps(&self) {
        self.taps.prefetch_maps();
    }

    #[inline(always)]
    fn prefetch(&self, origin: Origin) {
        self.taps.prefetch(self.in_filter(&self.seek(origin)));
    }
}

impl<T: OperandTile<Element: Input>, S: Sharers> Clone for Filter<T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: OperandTile<Element: Input>, S: Sharers> Copy for Filter<T, S> {}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_gemm::{Bind, BoundOperand, Error};
    use falchion_threadblock::load::GlobalMatrix;

    use super::*;
    use crate::Geometry;

    // SAFETY: it is `#[repr(C)]`, and holds only maps of the geometry's filter.
    unsafe impl<T: OperandTile<Element: Input>, S: Sharers> Bind for Filter<T, S> {
        type Element = T::Element;
        type Arguments = Geometry;

        fn bind(
            operand: &BoundOperand<'_, T::Element>,
            geometry: &Geometry,
        ) -> Result<Self, Error> {
            let &Geometry { other: filter, windows, .. } = geometry;
            let (groups, is_k_major) = (windows.groups.divisor(), operand.is_k_major);
            // The groups follow each other along the lines.
            let (extent, ld, group_steps) = match is_k_major {
                true => (
                    [groups * filter.outputs, filter.terms],
                    filter.output_pitch,
                    [filter.outputs, 0],
                ),
                false => {
                    ([groups * filter.terms, filter.outputs], filter.term_pitch, [0, filter.terms])
                }
            };
            // SAFETY: a geometry's filter is aligned for its kernel, and claimed for the launch.
            let matrix = unsafe {
                GlobalMatrix::new(filter.start.cast(), extent, ld, filter.taps, filter.tap_pitch)
            };
            let taps = S::tma(operand.device, &matrix, is_k_major, groups == 1 || !is_k_major)?;
            Ok(Self { taps, windows, group_steps })
        }
    }
}
