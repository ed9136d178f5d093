//! A tile of A or B in shared memory, as `wgmma` reads it.

use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Descriptor, Input, Major};

use super::SwizzledTile;
use crate::{OperandTile, TurnedTile};

/// A place in an [`OperandTile`] that lies in shared memory.
#[doc(alias = "GmmaDescriptor")]
#[derive(Debug)]
pub struct SharedOperand<O: OperandTile<Element: Input>>(
    pub(super) Descriptor<O::Element, O::Major>,
);

impl<O: OperandTile<Element: Input>> SharedOperand<O> {
    /// How the tile lies in shared memory.
    pub const LAYOUT: SwizzledTile =
        SwizzledTile::new::<O::Element>(O::EXTENT.contiguous, O::EXTENT.strided);

    /// The corner of the tile at `start`.
    #[inline(always)]
    pub fn new(start: SharedPtr<O::Element>) -> Self {
        let lines =
            if O::Major::is_turned() { TurnedTile::<O>::EXTENT.strided } else { O::EXTENT.strided };
        let panel_bytes = lines * SwizzledTile::LINE_BYTES;
        let group_bytes = SwizzledTile::ALIGNMENT;
        Self(Descriptor::new(start, SwizzledTile::MODE, panel_bytes, group_bytes))
    }

    /// The place `mn` and `k` further on. `mn` is a multiple of 64, and `k` of an instruction's.
    #[inline(always)]
    pub fn offset(self, mn: u32, k: u32) -> Self {
        if const { O::Major::CAN_TURN } && O::Major::is_turned() {
            self.byte_offset(SharedOperand::<TurnedTile<O>>::bytes_to(mn, k))
        } else {
            self.byte_offset(Self::bytes_to(mn, k))
        }
    }

    #[inline(always)]
    fn bytes_to(mn: u32, k: u32) -> u32 {
        const { &Self::LAYOUT }.unswizzled_offset(O::pitch_linear(mn, k))
    }

    /// The same place in the tile that starts `bytes` further on.
    #[inline(always)]
    pub fn byte_offset(self, bytes: u32) -> Self {
        Self(self.0.byte_offset(bytes))
    }
}

impl<O: OperandTile<Element: Input>> Clone for SharedOperand<O> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: OperandTile<Element: Input>> Copy for SharedOperand<O> {}
