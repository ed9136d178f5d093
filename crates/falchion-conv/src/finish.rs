//! The epilogue of the kernels that are no GEMM.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_epilogue::{Mapped, OutputMap, OutputOp, Share, Spot};

use crate::result::Placement;

impl Placement {
    /// The result from this `channel` on, in the pixels from `first` on that are `apart` along an `axis`.
    #[inline(always)]
    pub(crate) fn pixels<T>(
        &self,
        first: [u32; 4],
        (axis, apart): (usize, u32),
        channel: u32,
    ) -> Pixels<T> {
        let step = |side: usize| self.pitches[side][axis].wrapping_mul(apart as usize);
        let room = self.extent[axis].saturating_sub(first[axis]);
        Pixels {
            first: self.spots(first, 0, channel),
            steps: [step(0), step(1)],
            apart,
            room,
            channel,
            run: self.run,
        }
    }
}

impl<T: Element + Pod> Pixels<T> {
    /// Whether the result has the pixel with this `number`, and its first channel.
    #[inline(always)]
    pub fn has(&self, number: u32) -> bool {
        (number * self.apart < self.room) & (self.first[1].inside > 0)
    }

    /// The same pixels, one further along an `axis` of their `result` that is not their own.
    ///
    /// # Safety
    /// They may be finished only if the result reaches that far.
    #[inline(always)]
    pub unsafe fn moved_along(mut self, axis: usize, result: &Placement) -> Self {
        for (spot, pitches) in self.first.iter_mut().zip(&result.pitches) {
            spot.start = spot.start.wrapping_add(pitches[axis]);
        }
        self
    }

    /// Finishes and stores the `sums` of `RUN` channels, in the pixels from this `number` on.
    #[inline(always)]
    pub fn finish<const RUN: u32, N: Length>(
        self,
        op: impl OutputOp<Sum = f32, Output = T>,
        sums: Array<f32, N>,
        number: u32,
    ) {
        let first = MatrixCoord::new(number, self.channel);
        Mapped { op, map: self }.apply(sums, &Channels::<N, RUN> { first, len: PhantomData });
    }
}

/// The map of some neighbouring channels, whose rows are pixels along one axis.
#[derive(Clone, Copy)]
pub(crate) struct Pixels<T> {
    first: [Spot<T>; 2],
    /// The elements from one row to the next, in C and in the result.
    steps: [usize; 2],
    /// The pixels from one row to the next, and those that the result has from the first on.
    apart: u32,
    room: u32,
    channel: u32,
    run: u32,
}

// SAFETY: the first pixel is the placement's, and the others are inside only where the result has room.
unsafe impl<T: Copy + 'static> OutputMap<T> for Pixels<T> {
    #[inline(always)]
    fn batch_of_vectors(&self, _: u32) -> u32 {
        0
    }

    #[inline(always)]
    fn run(&self) -> u32 {
        self.run
    }

    #[inline(always)]
    fn spots(&self, _: u32, at: MatrixCoord) -> [Spot<T>; 2] {
        let spot = |side: usize| {
            let Spot { start, stride, inside } = self.first[side];
            let inside = if at.row * self.apart < self.room { inside } else { 0 };
            Spot {
                start: start.wrapping_add(self.steps[side].wrapping_mul(at.row as usize)),
                stride,
                inside,
            }
        };
        [spot(0), spot(1)]
    }
}

/// The share of `RUN` channels in each of some rows.
struct Channels<N, const RUN: u32> {
    first: MatrixCoord,
    len: PhantomData<N>,
}

impl<T: Element, N: Length, const RUN: u32> Share<T> for Channels<N, RUN> {
    type Len = N;

    const RUN: u32 = RUN;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.first + MatrixCoord::new(index / RUN, index % RUN)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        MatrixCoord::new(u32::MAX, u32::MAX)
    }

    fn source(&self) -> Array<T, N> {
        unreachable!("the map reads C")
    }
}
