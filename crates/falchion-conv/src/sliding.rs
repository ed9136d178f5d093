//! The parts that load a run of pixels once for several neighbouring taps along W.
//!
//! Without a stride, the tile of A for the next tap is the same one a row further on. So a k-tile is 128 bytes of channels of *all*
//! taps along W, and `wgmma` slides over one box. For that each line of the image has a few more positions than results, which the
//! output map drops.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Input, KMajor};
use falchion_core::Element;
use falchion_core::typenum::U1;
use falchion_threadblock::load::{Origin, StageLoad};
use falchion_threadblock::mma::{KTile, StageMma};
use falchion_threadblock::pipeline::{Consumer, FullStage};
use falchion_warp::{Accumulator, OperandTile, Product, SharedOperand, SwizzledTile, WarpgroupMma};

use crate::geometry::Windows;
use crate::load::{Filter, Im2col, Sharers, filter, im2col};

/// The share of the k-tile `T` that one tap has, with so many `MORE` rows.
#[derive(Debug)]
pub struct OfTap<T, const MORE: u32>(PhantomData<T>);

impl<T: OperandTile, const MORE: u32> OperandTile for OfTap<T, MORE> {
    type Element = T::Element;
    type Major = T::Major;

    const MN: u32 = T::MN + MORE;
    const K: u32 = SwizzledTile::LINE_BYTES * 8 / T::Element::BITS;
}

/// The pixels that all taps of a tile reach.
type Run<T> = OfTap<T, { SwizzledTile::GROUP_LINES }>;

/// The taps of the k-tile `T`.
const fn taps<T: OperandTile>() -> u32 {
    T::K / OfTap::<T, 0>::K
}

/// The term of the plain implicit GEMM that this `tap` of the k-tile `T` at `k` starts with.
#[inline(always)]
fn term<T: OperandTile>(windows: &Windows, k: u32, tap: u32) -> u32 {
    let (row, channel) = windows.channels.divmod(k / const { taps::<T>() });
    (row * const { taps::<T>() } + tap) * windows.channels.divisor() + channel
}

/// Loads the image's pixels for tiles `T` of A.
#[repr(C)]
pub struct SlidingImage<T>(Im2col<Run<T>, U1>);

impl<T: OperandTile<Element: Input, Major = KMajor>> StageLoad for SlidingImage<T> {
    type View = SharedOperand<Run<T>>;
    type Cursor = (im2col::Cursor, u32);

    const STAGE_BYTES: u32 = Im2col::<Run<T>, U1>::STAGE_BYTES;
    const THREADS: u32 = 1;
    const IS_BUSY: bool = true;

    #[inline(always)]
    fn seek(&self, origin: Origin) -> Self::Cursor {
        (self.0.seek(origin), origin.k)
    }

    #[inline(always)]
    fn expected_bytes(&self, _: &Self::Cursor) -> u32 {
        Self::STAGE_BYTES
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, (at, k): &mut Self::Cursor, to: SharedPtr<u8>, full: Mbarrier) {
        at.term = term::<T>(&self.0.windows, *k, 0);
        self.0.issue(at, to, full);
        *k += T::K;
    }

    #[inline(always)]
    fn prefetch_maps(&self) {
        self.0.prefetch_maps();
    }
}

/// Loads tiles `T` of the filter, tap after tap.
#[repr(C)]
pub struct SlidingFilter<T: OperandTile<Element: Input>, S: Sharers>(Filter<OfTap<T, 0>, S>);

impl<T: OperandTile<Element: Input>, S: Sharers> StageLoad for SlidingFilter<T, S> {
    type View = SharedOperand<OfTap<T, 0>>;
    type Cursor = (filter::Cursor, u32);

    const STAGE_BYTES: u32 = taps::<T>() * Filter::<OfTap<T, 0>, S>::STAGE_BYTES;
    const THREADS: u32 = 1;
    const SHARERS: u32 = S::U32;

    #[inline(always)]
    fn seek(&self, origin: Origin) -> Self::Cursor {
        (self.0.seek(origin), origin.k)
    }

    #[inline(always)]
    fn expected_bytes(&self, (at, _): &Self::Cursor) -> u32 {
        self.0.expected_bytes(at) * const { taps::<T>() }
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, (at, k): &mut Self::Cursor, to: SharedPtr<u8>, full: Mbarrier) {
        for tap in 0..const { taps::<T>() } {
            at.term = term::<T>(&self.0.windows, *k, tap);
            self.0.issue(at, to.offset(tap * Filter::<OfTap<T, 0>, S>::STAGE_BYTES), full);
        }
        *k += T::K;
    }

    #[inline(always)]
    fn prefetch_maps(&self) {
        self.0.prefetch_maps();
    }
}

/// The MMA step for those two loads.
#[derive(Clone, Copy, Debug)]
pub struct Slide;

impl<M, A, B> StageMma<M, SharedOperand<Run<A>>, SharedOperand<OfTap<B, 0>>> for Slide
where
    M: WarpgroupMma,
    A: OperandTile<Element = M::ElementA>,
    B: OperandTile<Element = M::ElementB>,
{
    /// The product, and the stage that it may still be reading.
    type State = (Product<M>, Option<FullStage>);

    const EXTRA_REGISTERS: u32 = 0;

    #[inline(always)]
    fn start(&self) -> Self::State {
        (Product::zero(), None)
    }

    #[inline(always)]
    fn step(
        &self,
        (product, being_read): &mut Self::State,
        KTile { a, b, stage, .. }: KTile<SharedOperand<Run<A>>, SharedOperand<OfTap<B, 0>>>,
        ring: &Consumer,
    ) {
        product.add(a, b);
        product.wait_for_earlier();
        if let Some(earlier) = being_read.replace(stage) {
            ring.release(earlier);
        }
        // The swizzle follows the address, so a tile may start at any line.
        for tap in 1..const { taps::<A>() } {
            let of_b = const { SharedOperand::<OfTap<B, 0>>::LAYOUT.bytes() };
            product.add(a.byte_offset(tap * SwizzledTile::LINE_BYTES), b.byte_offset(tap * of_b));
        }
    }

    #[inline(always)]
    fn finish(&self, (product, being_read): Self::State, ring: &Consumer) -> Accumulator<M> {
        let accumulator = product.finish();
        if let Some(last) = being_read {
            ring.release(last);
        }
        accumulator
    }
}

impl<T> Clone for SlidingImage<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SlidingImage<T> {}

impl<T: OperandTile<Element: Input>, S: Sharers> Clone for SlidingFilter<T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: OperandTile<Element: Input>, S: Sharers> Copy for SlidingFilter<T, S> {}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_gemm::internal::{BoundSides, Part};
    use falchion_gemm::{Bind, BoundOperand, Error};

    use super::*;
    use crate::Geometry;

    // SAFETY: it is `#[repr(C)]`, and holds only the load that it wraps.
    unsafe impl<T: OperandTile<Element: Input, Major = KMajor>> Bind for SlidingImage<T> {
        type Element = T::Element;
        type Arguments = Geometry;

        fn bind(
            operand: &BoundOperand<'_, T::Element>,
            geometry: &Geometry,
        ) -> Result<Self, Error> {
            Im2col::bind(operand, geometry).map(Self)
        }
    }

    // SAFETY: as above.
    unsafe impl<T: OperandTile<Element: Input>, S: Sharers> Bind for SlidingFilter<T, S> {
        type Element = T::Element;
        type Arguments = Geometry;

        fn bind(
            operand: &BoundOperand<'_, T::Element>,
            geometry: &Geometry,
        ) -> Result<Self, Error> {
            Filter::bind(operand, geometry).map(Self)
        }
    }

    impl Part for Slide {
        type Arguments = ();

        fn new(_: &(), _: &BoundSides) -> Self {
            Self
        }
    }
}
