//! A tile of A or B in shared memory, as `wgmma` reads it.

use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Descriptor, Input, Major};
use falchion_layout::PitchLinearCoord;

use crate::swizzled_tile::SwizzledTile;

/// The shape of an operand's tile. A is M by K and B is N by K, so `mn` names either's other axis.
pub trait OperandTile {
    /// The elements.
    type Element: Input;
    /// Which axis is contiguous.
    type Major: Major;

    /// The extent along M or N.
    const MN: u32;
    /// The extent along K.
    const K: u32;

    /// How it lies in shared memory.
    const SHARED: SwizzledTile = match Self::Major::IS_K {
        true => SwizzledTile::new::<Self::Element>(Self::K, Self::MN),
        false => SwizzledTile::new::<Self::Element>(Self::MN, Self::K),
    };

    /// A coordinate in the order of memory.
    #[inline(always)]
    fn pitch_linear(mn: u32, k: u32) -> PitchLinearCoord {
        if Self::Major::IS_K { PitchLinearCoord::new(k, mn) } else { PitchLinearCoord::new(mn, k) }
    }
}

/// A place in an [`OperandTile`] that lies in shared memory.
pub struct SharedOperand<O: OperandTile>(pub(crate) Descriptor<O::Element, O::Major>);

impl<O: OperandTile> SharedOperand<O> {
    /// The corner of the tile at `start`.
    #[inline(always)]
    pub fn new(start: SharedPtr<O::Element>) -> Self {
        let panel_bytes = const { O::SHARED.extent().strided * SwizzledTile::LINE_BYTES };
        let group_bytes = SwizzledTile::ALIGNMENT;
        Self(Descriptor::new(start, SwizzledTile::MODE, panel_bytes, group_bytes))
    }

    /// The place `mn` and `k` further on. `mn` is a multiple of 64, and `k` of 16.
    #[inline(always)]
    pub fn offset(self, mn: u32, k: u32) -> Self {
        self.byte_offset(const { &O::SHARED }.unswizzled_offset(O::pitch_linear(mn, k)))
    }

    /// The same place in the tile that starts `bytes` further on.
    #[inline(always)]
    pub fn byte_offset(self, bytes: u32) -> Self {
        Self(self.0.byte_offset(bytes))
    }
}

impl<O: OperandTile> Clone for SharedOperand<O> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: OperandTile> Copy for SharedOperand<O> {}
