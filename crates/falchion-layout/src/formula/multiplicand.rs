//! The swizzle of tensor-core operands on Turing and later.

use super::{round_up, span, step, unstep, vector_length};
use crate::attempt::attempt;
use crate::validity::{Expected, require};
use crate::{PitchLinearCoord, ValidityError};

/// The 16-byte slots in a 128-byte line of shared memory.
pub(super) const SLOTS: u32 = 8;

/// Rows cut into segments of 128-bit vectors. One segment from each of a few consecutive rows
/// fills a line, and a vector's slot is XORed with low bits of the line's number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Multiplicand {
    /// Elements in a vector.
    vector: u32,
    /// Vectors in a segment.
    segment: u32,
    /// Lines after which the XOR repeats.
    period: u32,
    /// What each further line adds to the XOR.
    key_step: u32,
}

impl Multiplicand {
    pub const fn crosswise(element_bits: u32, crosswise: u32) -> Result<Self, ValidityError> {
        let vector = attempt!(vector_length(element_bits, 128));
        attempt!(require(
            crosswise as u64,
            Expected::PowerOfTwo { least: vector as u64, most: (SLOTS * vector) as u64 },
            "the crosswise width must be a power of two, and from one to eight 128-bit vectors"
        ));
        let segment = crosswise / vector;
        Ok(Self { vector, segment, period: if segment > 4 { segment } else { 4 }, key_step: 1 })
    }

    pub const fn congruous(element_bits: u32, crosswise: u32) -> Result<Self, ValidityError> {
        // `ldmatrix` cannot transpose 32-bit elements, so they are read one by one in patches of
        // two vectors by four rows, and pairs of slots move together.
        if element_bits == 32 {
            return Ok(Self { vector: 4, segment: SLOTS, period: 4, key_step: 2 });
        }
        Self::crosswise(element_bits, crosswise)
    }

    #[inline(always)]
    pub const fn offset(self, [ld]: [u64; 1], coord: PitchLinearCoord) -> u64 {
        let rows = self.rows_per_line();
        let (vector, element) = (coord.contiguous / self.vector, coord.contiguous % self.vector);
        let (line, row_in_line) = (coord.strided / rows, coord.strided % rows);
        let slot = (row_in_line * self.segment + vector % self.segment) ^ self.key(line);
        let in_line = (slot * self.vector + element) as u64;
        step(line * rows, ld, step(vector / self.segment, self.line_length(), in_line))
    }

    #[inline(always)]
    pub const fn inverse(self, [ld]: [u64; 1], offset: u64) -> PitchLinearCoord {
        let (line, rest) = unstep(offset, span(self.rows_per_line(), ld));
        let (segment, rest) = unstep(rest, self.line_length());
        let (slot, element) = unstep(rest, self.vector as u64);
        let unswizzled = slot ^ self.key(line);
        let in_segment = step(unswizzled % self.segment, self.vector as u64, element);
        PitchLinearCoord::new(
            step(segment, (self.segment * self.vector) as u64, in_segment) as u32,
            step(line, self.rows_per_line() as u64, (unswizzled / self.segment) as u64) as u32,
        )
    }

    #[inline(always)]
    pub const fn packed(self, extent: PitchLinearCoord) -> [u64; 1] {
        [extent.contiguous as u64]
    }

    #[inline(always)]
    pub const fn capacity(self, [ld]: [u64; 1], extent: PitchLinearCoord) -> u64 {
        span(extent.strided, ld)
    }

    pub const fn check(
        self,
        [ld]: [u64; 1],
        extent: PitchLinearCoord,
    ) -> Result<(), ValidityError> {
        attempt!(require(
            extent.strided as u64,
            Expected::MultipleOf(self.rows_per_line() as u64),
            "the strided extent must be a multiple of the rows that share a 128-byte line"
        ));
        require(
            ld,
            Expected::AtLeast(round_up(extent.contiguous, self.segment * self.vector)),
            "the stride must be at least the contiguous extent rounded up to whole swizzled segments",
        )
    }

    #[inline(always)]
    const fn rows_per_line(self) -> u32 {
        SLOTS / self.segment
    }

    #[inline(always)]
    const fn line_length(self) -> u64 {
        (SLOTS * self.vector) as u64
    }

    /// What the slots of `line` are XORed with.
    #[inline(always)]
    const fn key(self, line: u32) -> u32 {
        line % self.period * self.key_step
    }
}
