//! The swizzle of interleaved tensor-core operands.

use super::{span, step, unstep, vector_length};
use crate::attempt::attempt;
use crate::validity::{Expected, require};
use crate::{Matrix, PitchLinearCoord, Swizzle, ValidityError};

/// Swaps neighbouring chunks of 16 elements in every second run of 128.
const SWAP: Swizzle = Swizzle::new(1, 4, 3);

/// Rows of `interleave` elements laid end to end, then swizzled. The stride changes no offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SwappedChunks {
    interleave: u32,
    /// Decides only which extent the packed stride is made from.
    order: Matrix,
}

impl SwappedChunks {
    pub const fn new(
        element_bits: u32,
        interleave: u32,
        order: Matrix,
    ) -> Result<Self, ValidityError> {
        attempt!(vector_length(element_bits, 128));
        attempt!(require(
            interleave as u64,
            Expected::PowerOfTwo { least: 16, most: 128 },
            "the interleave must be 16, 32, 64 or 128"
        ));
        Ok(Self { interleave, order })
    }

    #[inline(always)]
    pub const fn offset(self, _: [u64; 1], coord: PitchLinearCoord) -> u64 {
        SWAP.apply(step(coord.strided, self.interleave as u64, coord.contiguous as u64))
    }

    #[inline(always)]
    pub const fn inverse(self, _: [u64; 1], offset: u64) -> PitchLinearCoord {
        let (strided, contiguous) = unstep(SWAP.apply(offset), self.interleave as u64);
        PitchLinearCoord::new(contiguous as u32, strided)
    }

    #[inline(always)]
    pub const fn packed(self, extent: PitchLinearCoord) -> [u64; 1] {
        [span(extent.to_matrix(self.order).row, self.interleave as u64)]
    }

    #[inline(always)]
    pub const fn capacity(self, _: [u64; 1], extent: PitchLinearCoord) -> u64 {
        span(extent.strided, self.interleave as u64).next_multiple_of(128)
    }

    pub const fn check(self, _: [u64; 1], extent: PitchLinearCoord) -> Result<(), ValidityError> {
        require(
            extent.contiguous as u64,
            Expected::AtMost(self.interleave as u64),
            "the contiguous extent must not pass the interleave",
        )
    }
}
