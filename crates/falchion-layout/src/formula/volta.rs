//! The swizzles of tensor-core operands on Volta.

use super::multiplicand::SLOTS;
use super::{round_up, span, step, unstep, vector_length};
use crate::attempt::attempt;
use crate::validity::{Expected, require};
use crate::{PitchLinearCoord, ValidityError};

/// Each block of eight 128-bit vectors by four rows, rearranged in place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VoltaCongruous {
    /// Elements in a vector.
    vector: u32,
    operand: Operand,
}

#[derive(Clone, Copy, Debug)]
enum Operand {
    A,
    B,
}

impl VoltaCongruous {
    pub const fn operand_a(element_bits: u32) -> Result<Self, ValidityError> {
        Ok(Self { vector: attempt!(vector_length(element_bits, 128)), operand: Operand::A })
    }

    pub const fn operand_b(element_bits: u32) -> Result<Self, ValidityError> {
        Ok(Self { vector: attempt!(vector_length(element_bits, 128)), operand: Operand::B })
    }

    #[inline(always)]
    pub const fn offset(self, [ld]: [u64; 1], coord: PitchLinearCoord) -> u64 {
        let (vector, element) = (coord.contiguous / self.vector, coord.contiguous % self.vector);
        let in_block = vector % SLOTS;
        let (target_row, half_line) = match self.operand {
            Operand::A => (in_block / 2, in_block % 2),
            Operand::B => (in_block % 4, in_block / 4),
        };
        let slot = 4 * half_line + ((coord.strided % 4) ^ target_row);
        let in_row = step(vector - in_block + slot, self.vector as u64, element as u64);
        step(coord.strided / 4 * 4 + target_row, ld, in_row)
    }

    #[inline(always)]
    pub const fn inverse(self, [ld]: [u64; 1], offset: u64) -> PitchLinearCoord {
        let (row, rest) = unstep(offset, ld);
        let (vector, element) = unstep(rest, self.vector as u64);
        let (target_row, slot) = (row % 4, vector % SLOTS);
        let in_block = match self.operand {
            Operand::A => 2 * target_row + slot / 4,
            Operand::B => target_row + slot / 4 * 4,
        };
        PitchLinearCoord::new(
            step(vector - slot + in_block, self.vector as u64, element) as u32,
            row - target_row + ((slot % 4) ^ target_row),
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
            Expected::MultipleOf(4),
            "the strided extent must be whole blocks of 4 rows"
        ));
        require(
            ld,
            Expected::AtLeast(round_up(extent.contiguous, SLOTS * self.vector)),
            "the stride must be at least the contiguous extent rounded up to whole 128-byte lines",
        )
    }
}

/// 64-bit vectors stored transposed, so that the stride counts vectors along the strided axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VoltaCrosswise {
    /// Elements in a vector.
    vector: u32,
}

impl VoltaCrosswise {
    pub const fn new(element_bits: u32) -> Result<Self, ValidityError> {
        Ok(Self { vector: attempt!(vector_length(element_bits, 64)) })
    }

    #[inline(always)]
    pub const fn offset(self, [ld]: [u64; 1], coord: PitchLinearCoord) -> u64 {
        let (vector, element) = (coord.contiguous / self.vector, coord.contiguous % self.vector);
        let position = swap_bit_pairs(coord.strided) ^ key(vector, coord.strided);
        step(vector * self.vector, ld, step(position, self.vector as u64, element as u64))
    }

    #[inline(always)]
    pub const fn inverse(self, [ld]: [u64; 1], offset: u64) -> PitchLinearCoord {
        let (vector, rest) = unstep(offset, span(self.vector, ld));
        let (position, element) = unstep(rest, self.vector as u64);
        PitchLinearCoord::new(
            step(vector, self.vector as u64, element) as u32,
            swap_bit_pairs(position ^ key(vector, position)),
        )
    }

    #[inline(always)]
    pub const fn packed(self, extent: PitchLinearCoord) -> [u64; 1] {
        [extent.strided as u64]
    }

    #[inline(always)]
    pub const fn capacity(self, [ld]: [u64; 1], extent: PitchLinearCoord) -> u64 {
        span(extent.contiguous, ld)
    }

    pub const fn check(
        self,
        [ld]: [u64; 1],
        extent: PitchLinearCoord,
    ) -> Result<(), ValidityError> {
        attempt!(require(
            extent.contiguous as u64,
            Expected::MultipleOf(self.vector as u64),
            "the contiguous extent must be whole 64-bit vectors"
        ));
        require(
            ld,
            Expected::AtLeast(round_up(extent.strided, 16)),
            "the stride must be at least the strided extent rounded up to a multiple of 16",
        )
    }
}

/// `row` with bits 0–1 and bits 2–3 exchanged.
#[inline(always)]
const fn swap_bit_pairs(row: u32) -> u32 {
    row / 16 * 16 + row % 4 * 4 + row / 4 % 4
}

/// What the low pair of a position is XORed with. It reads no bit of `row` that the swizzle moves.
#[inline(always)]
const fn key(vector: u32, row: u32) -> u32 {
    (row / 16 % 2 * 2) ^ (vector / 2 % 4)
}
