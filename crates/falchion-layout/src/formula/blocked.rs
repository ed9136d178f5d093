//! A matrix stored block by block: every unswizzled layout with two axes.

use core::num::NonZeroU32;

use super::{round_up, span, step, unstep};
use crate::attempt::attempt;
use crate::validity::{Expected, require};
use crate::{PitchLinearCoord, ValidityError};

/// Blocks of `width` contiguous by `height` strided elements, each stored in one run.
///
/// Plain matrices have 1×1 blocks, and interleaved ones have blocks of width 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocked {
    width: u32,
    height: u32,
}

impl Blocked {
    #[inline(always)]
    pub const fn with_interleave(interleave: NonZeroU32) -> Self {
        Self { width: 1, height: interleave.get() }
    }

    pub const fn plain() -> Result<Self, ValidityError> {
        Self::blocks(1, 1)
    }

    pub const fn interleaved(interleave: u32) -> Result<Self, ValidityError> {
        attempt!(require(interleave as u64, Expected::AtLeast(1), "the interleave must not be 0"));
        Self::blocks(1, interleave)
    }

    pub const fn blocks(width: u32, height: u32) -> Result<Self, ValidityError> {
        let shorter = if width < height { width } else { height };
        attempt!(require(shorter as u64, Expected::AtLeast(1), "a block's sides must not be 0"));
        Ok(Self { width, height })
    }

    #[inline(always)]
    pub const fn offset(self, [ld]: [u64; 1], coord: PitchLinearCoord) -> u64 {
        let Self { width, height } = self;
        let PitchLinearCoord { contiguous, strided } = coord;
        let in_block = step(strided % height, width as u64, (contiguous % width) as u64);
        step(strided / height, ld, step(contiguous / width, self.block_size(), in_block))
    }

    #[inline(always)]
    pub const fn inverse(self, [ld]: [u64; 1], offset: u64) -> PitchLinearCoord {
        let (band, rest) = unstep(offset, ld);
        let (block, rest) = unstep(rest, self.block_size());
        let (line, element) = unstep(rest, self.width as u64);
        PitchLinearCoord::new(
            step(block, self.width as u64, element) as u32,
            step(band, self.height as u64, line as u64) as u32,
        )
    }

    #[inline(always)]
    pub const fn packed(self, extent: PitchLinearCoord) -> [u64; 1] {
        [span(self.height, round_up(extent.contiguous, self.width))]
    }

    #[inline(always)]
    pub const fn capacity(self, [ld]: [u64; 1], extent: PitchLinearCoord) -> u64 {
        span(extent.strided.div_ceil(self.height), ld)
    }

    pub const fn check(
        self,
        [ld]: [u64; 1],
        extent: PitchLinearCoord,
    ) -> Result<(), ValidityError> {
        let [packed] = self.packed(extent);
        require(ld, Expected::AtLeast(packed), "the stride must be at least its packed value")
    }

    #[inline(always)]
    const fn block_size(self) -> u64 {
        self.width as u64 * self.height as u64
    }
}
